import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.nn.functional.gelu(x)


n = 64


def get_inputs():
    return [torch.randn(n, n)]


def get_init_inputs():
    return []
