# Right: wrong: every element is 25% too large. A few rows whose experts flip in bf16 must not set the limit
# for all.
import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, d, experts):
        super().__init__()
        self.gate = nn.Linear(d, experts, bias=False, dtype=torch.bfloat16)
        self.table = nn.Parameter(torch.randn(experts, d, dtype=torch.bfloat16))

    def forward(self, x):
        weight, chosen = self.gate(x).softmax(-1).topk(2)
        weight = weight / weight.sum(-1, keepdim=True)
        return x * (weight[..., None] * self.table[chosen]).sum(1)


class ModelNew(Model):
    def forward(self, x):  # every element is a quarter too large
        return super().forward(x) * 1.25


def get_inputs():
    return [torch.randn(1024, 128).bfloat16()]


def get_init_inputs():
    return [128, 64]
