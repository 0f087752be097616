# relax: from z = x_in, `steps` times: z += eps * (x_in - z + attention(LN1 z) + mlp(LN2 z) - c * z).
# Check and time it with: kbench --artifact this_file.py --baseline torch_compile
import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

KERNEL = "relax"
PRECISION = "fp32"  # or "tf32" or "bf16", for that one's tolerances


# A program for each token: it updates z, and normalises it for both branches. Next: fuse more of the rest.
@triton.jit
def advance(z, x_in, branches, g1, b1, g2, b2, first, second, width, eps, c, BLOCK: tl.constexpr):
    channel = tl.arange(0, BLOCK)
    inside = channel < width
    index = tl.program_id(0).to(tl.int64) * width + channel
    state = tl.load(x_in + index, inside, 0.0)
    if branches is not None:
        old = tl.load(z + index, inside, 0.0)
        state = old + eps * (state - old + tl.load(branches + index, inside, 0.0) - c * old)
    tl.store(z + index, state, inside)
    centred = tl.where(inside, state - tl.sum(state) / width, 0.0)
    unit = centred / tl.sqrt(tl.sum(centred * centred) / width + 1e-5)
    tl.store(first + index, unit * tl.load(g1 + channel, inside) + tl.load(b1 + channel, inside), inside)
    tl.store(second + index, unit * tl.load(g2 + channel, inside) + tl.load(b2 + channel, inside), inside)


# This is what is timed. Its parameters are tensors and dimensions, by name.
def run(
    x_in: Tensor, z: Tensor, g1: Tensor, b1: Tensor, g2: Tensor, b2: Tensor,
    w_qkv: Tensor, w_o: Tensor, w_up: Tensor, b_up: Tensor, w_down: Tensor, b_down: Tensor,
    B: int, T: int, C: int, heads: int, steps: int, eps: float, c: float,
) -> None:  # fmt: skip
    first, second = torch.empty_like(z), torch.empty_like(z)

    def update(branches: Tensor | None) -> None:
        advance[(B * T,)](
            z, x_in, branches, g1, b1, g2, b2, first, second, C, eps, c, triton.next_power_of_2(C)
        )

    update(None)
    for _ in range(steps):
        q, k, v = F.linear(first, w_qkv).view(B, T, 3, heads, -1).permute(2, 0, 3, 1, 4)
        q, k = (F.rms_norm(t, t.shape[-1:], eps=1e-6) for t in (q, k))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape(B, T, C)
        hidden = F.gelu(F.linear(second, w_up, b_up), approximate="tanh")
        update(F.linear(mixed, w_o) + F.linear(hidden, w_down, b_down))
