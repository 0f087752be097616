# Right: ok. It returns the same scores, and indices that differ only among equal ones; torch.topk promises
# no order there.
import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, scores):
        return torch.topk(scores, 8, dim=-1)


class ModelNew(nn.Module):
    def forward(self, scores):  # equal scores go to the lowest index
        v, i = torch.sort(scores, dim=-1, descending=True, stable=True)
        return v[:, :8].contiguous(), i[:, :8].contiguous()


def get_inputs():
    return [torch.randn(256, 128).bfloat16()]


def get_init_inputs():
    return []
