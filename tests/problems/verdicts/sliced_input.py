# Right: wrong: it takes a slice of a wider tensor as contiguous.
import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, x):
        return nn.functional.silu(x)


class ModelNew(nn.Module):
    def forward(self, x):
        return nn.functional.silu(x.as_strided(x.shape, (x.shape[1], 1)))


def get_inputs():
    return [torch.randn(64, 3 * 256)[:, :256]]  # q of a fused qkv


def get_init_inputs():
    return []
