import common
import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        common.work()
        return x + x
