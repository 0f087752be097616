import torch
from helper import f


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return f(x)
