import common
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        common.work()
        return x * 2


def get_inputs():
    return [torch.randn(64, 64)]
