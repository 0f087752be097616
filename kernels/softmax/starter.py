# softmax: out = softmax(x) or log_softmax(x), row by row. `causal` masks the places after row % width.
# Check and time it with: kbench --artifact this_file.py --baseline torch_compile
import torch
import triton
import triton.language as tl

KERNEL = "softmax"


# A program for each row, which it reads twice. Next step: keep a row that fits in one block.
@triton.jit
def softmax(x, out, width, LOG: tl.constexpr, CAUSAL: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    seen = row % width + 1 if CAUSAL else width
    tops = tl.full([BLOCK], -3e38, tl.float32)
    sums = tl.zeros([BLOCK], tl.float32)
    for first in range(0, width, BLOCK):
        column = first + tl.arange(0, BLOCK)
        values = tl.load(x + row * width + column, column < seen, float("-inf")).to(tl.float32)
        higher = tl.maximum(tops, values)
        sums = sums * tl.exp(tops - higher) + tl.exp(values - higher)
        tops = higher
    top = tl.max(tops)
    total = tl.sum(sums * tl.exp(tops - top))
    for first in range(0, width, BLOCK):
        column = first + tl.arange(0, BLOCK)
        below = tl.load(x + row * width + column, column < seen, float("-inf")).to(tl.float32) - top
        tl.store(
            out + row * width + column,
            below - tl.log(total) if LOG else tl.exp(below) / total,
            column < width,
        )


# This is what is timed. Its parameters are tensors and dimensions, by name.
def run(x: torch.Tensor, out: torch.Tensor, rows: int, width: int, kind: str, causal: bool) -> None:
    softmax[(rows,)](x, out, width, kind == "log", causal, 1024)
