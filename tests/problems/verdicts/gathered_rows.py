# Right: ok, with about 8 MB of traffic: it reads 1,024 rows of a 256 MB table, and writes them.
import torch
import torch.nn as nn


class Model(nn.Module):
    def forward(self, table, rows):
        return table[rows] * 2


class ModelNew(Model):
    pass


def get_inputs():
    return [torch.randn(65536, 1024), torch.randperm(65536)[:1024]]


def get_init_inputs():
    return []
