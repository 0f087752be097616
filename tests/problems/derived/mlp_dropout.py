import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Dropout(0.2), nn.LayerNorm(width))

    def forward(self, x):
        return self.layers(x)


def get_inputs():
    return [torch.randn(32, 96)]


def get_init_inputs():
    return [96]
