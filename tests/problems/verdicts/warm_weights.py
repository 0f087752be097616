# Right: 1.00x. Both sides run the same product; the solution's own copy of the weight must be cold too.
# Needs a GPU.
import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, k, n):
        super().__init__()
        self.fc = nn.Linear(k, n, bias=False, dtype=torch.bfloat16)

    def forward(self, x):
        return self.fc(x)


class ModelNew(Model):
    def __init__(self, k, n):
        super().__init__(k, n)
        self.packed = self.fc.weight.detach().clone()

    def forward(self, x):
        return F.linear(x, self.packed)


def get_inputs():
    return [torch.randn(8, 2048).bfloat16()]


def get_init_inputs():
    return [2048, 4096]
