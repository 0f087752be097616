# Right: wrong: autotuning adds x three times on the first call, for want of restore_value.
import torch
import torch.nn as nn
import triton
import triton.language as tl


class Model(nn.Module):
    def forward(self, total, x):
        return total.add_(x)


def once(call, quantiles=None, **_):  # the interpreter has no timer of its own
    call()
    return [1.0, 1.0, 1.0]


@triton.autotune(
    [triton.Config({"B": 256}), triton.Config({"B": 512})], key=["n"], do_bench=once
)  # no restore_value
@triton.jit
def add_into(total, x, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(total + i, tl.load(total + i, i < n) + tl.load(x + i, i < n), i < n)


class ModelNew(nn.Module):
    def forward(self, total, x):
        add_into[lambda m: (triton.cdiv(x.numel(), m["B"]),)](total, x, x.numel())
        return total


def get_inputs():
    return [torch.randn(1024), torch.randn(1024)]


def get_init_inputs():
    return []
