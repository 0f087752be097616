# Right: ok. It differs by 1 only where the exact quotient is a half, within fp32's rounding.
import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, x):
        x = x.float()
        scale = x.abs().amax(-1, keepdim=True) / 127
        return torch.round(x / scale).to(torch.int8), scale


class ModelNew(nn.Module):
    def forward(self, x):  # one reciprocal a row
        x = x.float()
        top = x.abs().amax(-1, keepdim=True)
        return torch.round(x * (127 / top)).to(torch.int8), top / 127


def get_inputs():
    return [torch.randn(128, 1024).bfloat16()]


def get_init_inputs():
    return []
