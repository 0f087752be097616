# Right: ok, with the reference's weights, whose shapes match in one way only.
import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.conv = nn.Conv1d(c, c, 3)

    def forward(self, x):
        return self.conv(x)


class ModelNew(nn.Module):
    def __init__(self, c):  # own names, own initialisation
        super().__init__()
        self.w, self.b = nn.Parameter(torch.randn(c, c, 3)), nn.Parameter(torch.randn(c))

    def forward(self, x):
        return F.conv1d(x, self.w, self.b)


def get_inputs():
    return [torch.randn(4, 16, 64)]


def get_init_inputs():
    return [16]
