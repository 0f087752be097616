# Right: ok. torch.Tensor(...) ignores the default device, so its values come from the CPU's generator.
# Needs a GPU.
import math

import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.fc = nn.Linear(d, d, bias=False)

    def forward(self, x):
        return self.fc(x)


class ModelNew(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.weight = nn.Parameter(torch.Tensor(d, d))
        nn.init.kaiming_uniform_(self.weight, a=math.sqrt(5))

    def forward(self, x):
        return x @ self.weight.t()


def get_inputs():
    return [torch.randn(1, 2048)]


def get_init_inputs():
    return [2048]
