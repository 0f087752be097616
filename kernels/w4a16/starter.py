# w4a16: out (M,N) = a @ w.T, where w = (b - zero point) * scale, with one of each for every group of K.
# Check and time it with: kbench --artifact this_file.py
import triton
import triton.language as tl
from torch import Tensor

KERNEL = "w4a16"
TOKENS, OUTPUTS = 16, 32


# A program for each tile, which takes a group at a time. Next steps: load each byte once, and split K.
@triton.jit
def multiply(
    a, b, scales, zeros, out, m, n, k, GROUP: tl.constexpr, TOKENS: tl.constexpr, OUTPUTS: tl.constexpr
):
    tile = tl.program_id(0).to(tl.int64)
    token = (tile % tl.cdiv(m, TOKENS) * TOKENS + tl.arange(0, TOKENS))[:, None]
    output = (tile // tl.cdiv(m, TOKENS) * OUTPUTS + tl.arange(0, OUTPUTS))[None, :]
    sums = tl.zeros([TOKENS, OUTPUTS], tl.float32)
    for first in range(0, k, GROUP):
        depth = first + tl.arange(0, GROUP)
        activations = tl.load(a + token * k + depth[None, :], token < m, 0.0)
        # A byte has two levels, with the earlier in its low half.
        levels = tl.load(b + (output * k + depth[:, None]) // 2, output < n) >> (depth[:, None] % 2 * 4) & 15
        zero = tl.load(zeros + (output * k + first) // GROUP, output < n).to(tl.float32)
        scale = tl.load(scales + (output * k + first) // GROUP, output < n).to(tl.float32)
        sums += tl.dot(activations, (levels.to(tl.float32) - zero).to(activations.dtype)) * scale
    tl.store(out + token * n + output, sums, (token < m) & (output < n))


# This is what is timed. Its parameters are tensors and dimensions, by name.
def run(
    a: Tensor, b: Tensor, scales: Tensor, zeros: Tensor, out: Tensor, M: int, N: int, K: int, group: int
) -> None:
    tiles = triton.cdiv(M, TOKENS) * triton.cdiv(N, OUTPUTS)
    multiply[(tiles,)](a, b, scales, zeros, out, M, N, K, group, TOKENS, OUTPUTS)
