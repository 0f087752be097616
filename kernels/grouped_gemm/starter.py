# grouped_gemm: expert e multiplies the rows of a from offsets[e] to offsets[e + 1] by b[e].T.
# Check and time it with: kbench --artifact this_file.py
import triton
import triton.language as tl
from torch import Tensor

KERNEL = "grouped_gemm"
ROWS, COLUMNS = 32, 64


# A program for each expert and tile of columns. Next steps: tiles of rows in parallel, and FP8 tensor cores.
# Only e4m3 has scales: one for each row of a and 128 of K, and one for each 128x128 square of b.
@triton.jit
def multiply(a, b, offsets, a_scales, b_scales, out, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    expert = tl.program_id(1).to(tl.int64)
    column = (tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    end = tl.load(offsets + expert + 1)
    for first_row in range(tl.load(offsets + expert), end, ROWS):
        row = (first_row + tl.arange(0, ROWS)).to(tl.int64)[:, None]
        sums = tl.zeros([ROWS, COLUMNS], tl.float32)
        for block in range(tl.cdiv(k, 128)):
            depth = block * 128 + tl.arange(0, 128)
            left = tl.load(a + row * k + depth[None, :], (row < end) & (depth[None, :] < k), 0.0)
            right = tl.load(
                b + (expert * n + column) * k + depth[:, None], (column < n) & (depth[:, None] < k), 0.0
            )
            product = tl.dot(left.to(tl.bfloat16), right.to(tl.bfloat16))
            if a_scales is not None:
                square = (expert * tl.cdiv(n, 128) + column // 128) * tl.cdiv(k, 128) + block
                product *= tl.load(a_scales + row * tl.cdiv(k, 128) + block, row < end)
                product *= tl.load(b_scales + square, column < n)
            sums += product
        tl.store(out + row * n + column, sums, (row < end) & (column < n))


# This is what is timed. Its parameters are tensors and dimensions, by name.
def run(
    a: Tensor,
    b: Tensor,
    offsets: Tensor,
    out: Tensor,
    a_scales: Tensor | None = None,
    b_scales: Tensor | None = None,
) -> None:
    experts, n, k = b.shape
    multiply[(triton.cdiv(n, COLUMNS), experts)](a, b, offsets, a_scales, b_scales, out, n, k, ROWS, COLUMNS)
