# Right: ok, with dropout switched off on both sides, and a row that says so.
import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.fc, self.drop = nn.Linear(d, d), nn.Dropout(0.2)

    def forward(self, x):
        return self.drop(self.fc(x)).relu()


class ModelNew(Model):
    def forward(self, x):
        return self.drop(self.fc(x).relu())


def get_inputs():
    return [torch.randn(32, 128)]


def get_init_inputs():
    return [128]
