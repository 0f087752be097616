# gemm: out (M,N) = a * b + bias, for each matrix of a batch. e4m3 operands give bf16, and i8 give i32.
#   layout tn: a (M,K), b (N,K)     nn: a (M,K), b (K,N)     nt: a (K,M), b (K,N)
# Check and time it with: kbench --artifact this_file.py
import triton
import triton.language as tl
from torch import Tensor

KERNEL = "gemm"
TILE = 64


# A program for each tile. Next steps: @triton.autotune over the tile, and an order of tiles that suits L2.
@triton.jit
def gemm(
    a, b, bias, a_scales, b_scales, out, m, n, k,
    a_row_stride, a_depth_stride, b_depth_stride, b_column_stride,
    SUM: tl.constexpr, PRECISION: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    tile = tl.program_id(0).to(tl.int64)
    matrix = tile // (tl.cdiv(m, TILE) * tl.cdiv(n, TILE))
    row = (tile // tl.cdiv(n, TILE) % tl.cdiv(m, TILE) * TILE + tl.arange(0, TILE))[:, None]
    column = (tile % tl.cdiv(n, TILE) * TILE + tl.arange(0, TILE))[None, :]
    a += matrix * m * k + row * a_row_stride
    b += matrix * n * k + column * b_column_stride
    sums = tl.zeros([TILE, TILE], SUM)
    for first in range(0, k, TILE):
        depth = (first + tl.arange(0, TILE)).to(tl.int64)
        left = tl.load(a + depth[None, :] * a_depth_stride, (row < m) & (depth[None, :] < k), 0.0)
        right = tl.load(b + depth[:, None] * b_depth_stride, (column < n) & (depth[:, None] < k), 0.0)
        if a_scales is None:
            sums = tl.dot(left, right, sums, PRECISION, max_num_imprecise_acc=TILE, out_dtype=SUM)
        else:  # scaling=block
            a_scale = tl.load(a_scales + row * tl.cdiv(k, 128) + first // 128, row < m)
            b_scale = tl.load(b_scales + column // 128 * tl.cdiv(k, 128) + first // 128, column < n)
            sums += tl.dot(left, right) * a_scale * b_scale
    if bias is not None:
        sums += tl.load(bias + column, column < n).to(tl.float32)
    tl.store(out + (matrix * m + row) * n + column, sums, (row < m) & (column < n))


# This is what is timed. Its parameters are tensors and dimensions, by name. One that a shape may lack has a
# default.
def run(
    a: Tensor, b: Tensor, out: Tensor, M: int, N: int, K: int, batch: int, dtype: str, layout: str,
    bias: Tensor | None = None, a_scales: Tensor | None = None, b_scales: Tensor | None = None,
) -> None:  # fmt: skip
    a_strides = (1, M) if layout == "nt" else (K, 1)
    b_strides = (1, K) if layout == "tn" else (N, 1)
    sum_type = tl.int32 if dtype == "i8" else tl.float32
    precision = "ieee" if dtype == "f32" else "tf32"
    tiles = batch * triton.cdiv(M, TILE) * triton.cdiv(N, TILE)
    gemm[(tiles,)](
        a, b, bias, a_scales, b_scales, out, M, N, K, *a_strides, *b_strides, sum_type, precision, TILE
    )
