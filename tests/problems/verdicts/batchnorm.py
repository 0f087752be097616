# Right: ok. The solution is the reference with one line changed.
import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.conv, self.bn = nn.Conv2d(3, c, 3), nn.BatchNorm2d(c)

    def forward(self, x):
        return F.relu(self.bn(self.conv(x)))


class ModelNew(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.conv, self.bn = nn.Conv2d(3, c, 3), nn.BatchNorm2d(c)

    def forward(self, x):
        return self.bn(self.conv(x)).clamp_min_(0)


def get_inputs():
    return [torch.randn(8, 3, 16, 16)]


def get_init_inputs():
    return [16]
