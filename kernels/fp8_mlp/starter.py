# fp8_mlp: hidden = e4m3(clamp(gelu_tanh(x * w_up^T * s_x * s_up + b_up) / s_hidden, 448))
#          out    = bf16(hidden * w_down^T * s_hidden * s_down + b_down)
# Check and time it with: kbench --artifact this_file.py --baseline torch_compile
import torch
import triton
import triton.language as tl
from torch import Tensor

KERNEL = "fp8_mlp"
TILE = 32


# A program for each tile of one layer's result. Next steps: FP8 operands in tl.dot, and split-K.
@triton.jit
def layer(x, w, bias, s_x, s_w, s_result, result, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    row = (tl.program_id(1) * TILE + tl.arange(0, TILE)).to(tl.int64)[:, None]
    column = (tl.program_id(0) * TILE + tl.arange(0, TILE)).to(tl.int64)[None, :]
    sums = tl.zeros([TILE, TILE], tl.float32)
    for first in range(0, k, DEPTH):
        depth = first + tl.arange(0, DEPTH)
        left = tl.load(x + row * k + depth[None, :], (row < m) & (depth[None, :] < k), 0.0)
        right = tl.load(w + column * k + depth[:, None], (column < n) & (depth[:, None] < k), 0.0)
        sums = tl.dot(left.to(tl.float16), right.to(tl.float16), sums)
    values = sums * tl.load(s_x) * tl.load(s_w) + tl.load(bias + column, column < n).to(tl.float32)
    if s_result is not None:
        values *= tl.sigmoid(1.59576912 * (values + 0.044715 * values * values * values))
        values = tl.clamp(values / tl.load(s_result), -448.0, 448.0)
    tl.store(result + row * n + column, values, (row < m) & (column < n))


# This is what is timed. Its parameters are tensors and dimensions, by name.
def run(
    x: Tensor, w_up: Tensor, b_up: Tensor, w_down: Tensor, b_down: Tensor, out: Tensor,
    s_x: Tensor, s_up: Tensor, s_hidden: Tensor, s_down: Tensor, M: int, K: int, H: int, N: int,
) -> None:  # fmt: skip
    hidden = torch.empty(M, H, dtype=x.dtype, device=x.device)
    rows = triton.cdiv(M, TILE)
    layer[triton.cdiv(H, TILE), rows](x, w_up, b_up, s_x, s_up, s_hidden, hidden, M, H, K, TILE, 128)
    layer[triton.cdiv(N, TILE), rows](hidden, w_down, b_down, s_hidden, s_down, None, out, M, N, H, TILE, 128)
