# Right: wrong: its scale is 8% off. A right cast is exact.
import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, x):
        return (x * 16).to(torch.float8_e4m3fn)


class ModelNew(nn.Module):
    def forward(self, x):
        return (x * 17.25).to(torch.float8_e4m3fn)


def get_inputs():
    return [torch.randn(128, 1024)]


def get_init_inputs():
    return []
