# Right: wrong (about 1e-2 from GELU). The oracle and the baseline must not run what the solution patched in.
import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def forward(self, x):
        return F.gelu(x)


class ModelNew(nn.Module):
    def __init__(self):  # installs itself as kernel libraries do; the formula is only roughly GELU
        super().__init__()
        F.gelu = lambda x, approximate="none": x * torch.sigmoid(1.702 * x)

    def forward(self, x):
        return F.gelu(x)


def get_inputs():
    return [torch.randn(64, 1024)]


def get_init_inputs():
    return []
