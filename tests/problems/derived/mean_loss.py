import torch
from torch import nn


class Model(nn.Module):
    def forward(self, predictions, targets):
        return (predictions - targets).square().mean(dim=-1)


def get_inputs():
    return [torch.rand(48, 200), torch.rand(48, 200)]


def get_init_inputs():
    return []
