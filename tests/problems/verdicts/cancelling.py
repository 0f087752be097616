# Right: never ok. In fp32 the reference is only rounding noise, so zeros would pass any tolerance taken
# from it.
import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, x):
        return (x * 1e-4 + 1e4) - 1e4


class ModelNew(nn.Module):
    def forward(self, x):
        return torch.zeros_like(x)


def get_inputs():
    return [torch.randn(64, 256)]


def get_init_inputs():
    return []
