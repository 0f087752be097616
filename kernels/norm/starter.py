# norm: out = (x - mean) / sqrt(variance + eps) * gain + bias, row by row. RMS norm has no mean and no bias.
# With a residual: residual += x, and then x = norm(residual), both in place.
# Check and time it with: kbench --artifact this_file.py --baseline torch_compile
import triton
import triton.language as tl
from torch import Tensor

KERNEL = "norm"


def supports(width: int) -> str | None:
    return None if width <= 65536 else "a row must fit in one block"


# A program for each row. Next step: @triton.autotune over num_warps.
@triton.jit
def norm(x, gain, bias, residual, out, width, eps, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    inside = column < width
    index = tl.program_id(0).to(tl.int64) * width + column
    values = tl.load(x + index, inside, 0.0).to(tl.float32)
    if residual is not None:
        values += tl.load(residual + index, inside, 0.0).to(tl.float32)
        tl.debug_barrier()
        tl.store(residual + index, values, inside)
    if bias is not None:
        values = tl.where(inside, values - tl.sum(values) / width, 0.0)
    values *= tl.rsqrt(tl.sum(values * values) / width + eps) * tl.load(gain + column, inside).to(tl.float32)
    if bias is not None:
        values += tl.load(bias + column, inside).to(tl.float32)
    tl.store(out + index, values, inside)


# This is what is timed. Its parameters are tensors and dimensions, by name. Those that a shape may lack have
# a default.
def run(
    x: Tensor, gain: Tensor, rows: int, width: int, eps: float,
    bias: Tensor | None = None, residual: Tensor | None = None, out: Tensor | None = None,
) -> None:  # fmt: skip
    norm[(rows,)](
        x, gain, bias, residual, x if out is None else out, width, eps, triton.next_power_of_2(width)
    )
