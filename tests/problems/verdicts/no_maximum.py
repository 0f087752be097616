# Right: wrong: it overflows to NaN on inputs of 100, where the reference is right.
import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, x):
        return x.softmax(-1)


class ModelNew(nn.Module):
    def forward(self, x):
        e = x.exp()
        return e / e.sum(-1, keepdim=True)


def get_inputs():
    return [torch.randn(64, 256)]


def get_init_inputs():
    return []
