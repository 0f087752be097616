# Right: wrong, with a message that names TF32 (tl.dot's default) and the ways out: input_precision, or
# --precision tf32. Needs a GPU.
import torch
import torch.nn as nn
import triton
import triton.language as tl


class Model(nn.Module):
    def forward(self, a, b):
        return a @ b


@triton.jit
def product(a, b, c, N: tl.constexpr):
    i = tl.arange(0, N)
    at = i[:, None] * N + i[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


class ModelNew(nn.Module):
    def forward(self, a, b):
        c = torch.empty_like(a)
        product[(1,)](a, b, c, 64)
        return c


def get_inputs():
    return [torch.randn(64, 64), torch.randn(64, 64)]


def get_init_inputs():
    return []
