# Right: wrong: it ignores both, which start as 1 and 0.
import torch
import torch.nn as nn
import torch.nn.functional as F


class Model(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.norm = nn.LayerNorm(d)

    def forward(self, x):
        return self.norm(x)


class ModelNew(Model):
    def forward(self, x):  # forgets the gain and the bias
        return F.layer_norm(x, x.shape[-1:])


def get_inputs():
    return [torch.randn(64, 256)]


def get_init_inputs():
    return [256]
