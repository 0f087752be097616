"""relax as a PyTorch user would write it."""

import torch.nn.functional as F
from torch import Tensor

# The most that this, in fp64, may differ from the oracle.
ORACLE_DISTANCE = 1e-7

COMPILED_PART = "relax_step"  # the whole loop would take minutes to compile, and gain nothing


def relax_step(
    z: Tensor, x_in: Tensor, g1: Tensor, b1: Tensor, g2: Tensor, b2: Tensor,
    w_qkv: Tensor, w_o: Tensor, w_up: Tensor, b_up: Tensor, w_down: Tensor, b_down: Tensor,
    heads: int = 16, eps: float = 0.1, c: float = 1.0,
) -> Tensor:  # fmt: skip
    batch, length, width = z.shape
    operand = w_qkv.dtype
    qkv = F.linear(F.layer_norm(z, (width,), g1, b1).to(operand), w_qkv)
    q, k, v = qkv.view(batch, length, 3, heads, -1).permute(2, 0, 3, 1, 4)
    q, k = (F.rms_norm(t, t.shape[-1:], eps=1e-6) for t in (q, k))
    mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    attention = F.linear(mixed.transpose(1, 2).reshape(z.shape), w_o)
    hidden = F.gelu(F.linear(F.layer_norm(z, (width,), g2, b2).to(operand), w_up, b_up), approximate="tanh")
    return z + eps * (x_in - z + attention + F.linear(hidden, w_down, b_down) - c * z)


def prepare(
    w_qkv: Tensor, w_o: Tensor, w_up: Tensor, b_up: Tensor, w_down: Tensor, b_down: Tensor, precision: str
) -> list[Tensor]:
    """Weights are cast ahead, as in a tuned model."""
    weights = [w_qkv, w_o, w_up, b_up, w_down, b_down]
    return [weight.bfloat16() for weight in weights] if precision == "bf16" else weights


def run(
    x_in: Tensor, g1: Tensor, b1: Tensor, g2: Tensor, b2: Tensor, prepared: list[Tensor],
    steps: int, heads: int, eps: float, c: float,
) -> dict[str, Tensor]:  # fmt: skip
    w_qkv, w_o, w_up, b_up, w_down, b_down = prepared
    z = x_in.clone()
    for _ in range(steps):
        z = relax_step(z, x_in, g1, b1, g2, b2, w_qkv, w_o, w_up, b_up, w_down, b_down, heads, eps, c)
    return {"z": z}
