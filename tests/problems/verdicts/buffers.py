# Right: wrong: it never updates them.
import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.bn = nn.BatchNorm1d(c)

    def forward(self, x):
        return self.bn(x)


class ModelNew(Model):
    def forward(self, x):  # never updates the running statistics
        return F.batch_norm(x, None, None, self.bn.weight, self.bn.bias, True)


def get_inputs():
    return [torch.randn(64, 32) + 3]


def get_init_inputs():
    return [32]
