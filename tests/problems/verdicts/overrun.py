# Right: wrong: it writes one element past the tensor that it returns.
import torch
import torch.nn as nn
import triton
import triton.language as tl


class Model(nn.Module):
    def forward(self, x):
        return x * 2 + 1


@triton.jit
def affine(x, y, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + i, tl.load(x + i) * 2 + 1)  # no mask: reads and writes past the end


class ModelNew(nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        affine[(triton.cdiv(x.numel(), 128),)](x, y, 128)
        return y


def get_inputs():
    return [torch.randn(1023)]


def get_init_inputs():
    return []
