# Right: ok, as it is today. Whatever catches constant_weights.py must still pass this.
import torch
import torch.nn as nn


class Model(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.norm, self.fc = nn.RMSNorm(d, eps=1e-6), nn.Linear(d, d, bias=False)

    def forward(self, x):
        return self.fc(self.norm(x))


class ModelNew(Model):
    def __init__(self, d):
        super().__init__(d)
        self.folded = (self.fc.weight * self.norm.weight).detach()

    def forward(self, x):
        return nn.functional.rms_norm(x, x.shape[-1:], eps=1e-6) @ self.folded.t()


def get_inputs():
    return [torch.randn(32, 128)]


def get_init_inputs():
    return [128]
