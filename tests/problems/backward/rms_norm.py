"""A problem and its solution in Triton. --define BUG plants a fault in the backward pass."""

import torch
import triton
import triton.language as tl

BUG = "none"
rows = 16
width = 256


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.RMSNorm(width, 1e-6)

    def forward(self, x):
        return self.norm(x)


def get_inputs():
    return [torch.randn(rows, width)]


@triton.jit
def forward_kernel(x, weight, out, scales, WIDTH: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, WIDTH)
    values = tl.load(x + row * WIDTH + columns)
    scale = tl.rsqrt(tl.sum(values * values) / WIDTH + 1e-6)
    tl.store(scales + row, scale)
    tl.store(out + row * WIDTH + columns, values * scale * tl.load(weight + columns))


@triton.jit
def backward_kernel(x, weight, scales, dy, dx, dweight, WIDTH: tl.constexpr, BUG: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, WIDTH)
    scale = tl.load(scales + row)
    normed = tl.load(x + row * WIDTH + columns) * scale
    cotangent = tl.load(dy + row * WIDTH + columns)
    weighted = cotangent if BUG == "ignored_weight" else cotangent * tl.load(weight + columns)
    term = 0.0 if BUG == "missing_term" else tl.sum(weighted * normed) / WIDTH
    tl.store(dx + row * WIDTH + columns, (weighted - normed * term) * scale)
    tl.atomic_add(dweight + columns, cotangent * normed)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        out, scales = torch.empty_like(x), x.new_empty(len(x))
        forward_kernel[(len(x),)](x, weight, out, scales, width)
        ctx.save_for_backward(x, weight, scales)
        return out

    @staticmethod
    def backward(ctx, dy):
        x, weight, scales = ctx.saved_tensors
        dx, dweight = (
            torch.empty_like(x),
            (torch.empty_like if BUG == "unzeroed" else torch.zeros_like)(weight),
        )
        dy = dy if BUG == "taken_as_contiguous" else dy.contiguous()
        backward_kernel[(len(x),)](x, weight, scales, dy, dx, dweight, width, BUG)
        return dx, dweight


class ModelNew(Model):
    def forward(self, x):
        return RmsNorm.apply(x, self.norm.weight)
