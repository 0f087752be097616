"""kbench's workloads as a PyTorch user would write them."""

from typing import TypeAlias

import torch
import torch.nn.functional as F

Tensor: TypeAlias = torch.Tensor
FP8, BF16 = torch.float8_e4m3fn, torch.bfloat16
DTYPES = {"f32": torch.float32, "bf16": BF16, "f16": torch.float16, "e4m3": FP8}


def conv1d(x: Tensor, w: Tensor, bias: Tensor, state: Tensor, silu: bool = True) -> tuple[Tensor, Tensor]:
    """x (B,S,C), w (C,K), state (B,C,K-1) oldest first. Returns the output and the next state."""
    steps, taps = x.shape[1], w.shape[1]
    history = torch.cat([state.transpose(1, 2), x], dim=1)
    total = bias.float() + sum(history[:, i : i + steps].float() * w[:, i].float() for i in range(taps))
    return (F.silu(total) if silu else total).to(x.dtype), history[:, steps:].transpose(1, 2).contiguous()


def geglu(x: Tensor, form: str = "erf") -> Tensor:
    gate, value = x.chunk(2, dim=-1)
    return F.gelu(gate, approximate="tanh" if form == "tanh" else "none") * value


def cast_to_fp8(x: Tensor) -> tuple[Tensor, Tensor]:
    groups = x.float().view(x.shape[0], -1, 128)
    amax = groups.abs().amax(-1, keepdim=True).clamp_min(1e-4)
    return (groups * (448.0 / amax)).to(FP8).view(x.shape), (amax / 448.0).squeeze(-1)


def cast_back(q: Tensor, scales: Tensor) -> Tensor:
    return (q.float().view(q.shape[0], -1, 128) * scales.unsqueeze(-1)).view(q.shape).to(BF16)


def fp8_mlp(
    x: Tensor, w_up: Tensor, b_up: Tensor, w_down: Tensor, b_down: Tensor,
    s_x: Tensor, s_up: Tensor, s_hidden: Tensor, s_down: Tensor,
) -> Tensor:  # fmt: skip
    hidden = torch._scaled_mm(x, w_up.t(), s_x, s_up, out_dtype=BF16)
    hidden = F.gelu(hidden.float() + b_up.float(), approximate="tanh")
    hidden = (hidden / s_hidden).clamp(-448, 448).to(FP8)
    return torch._scaled_mm(hidden, w_down.t(), s_hidden, s_down, bias=b_down, out_dtype=BF16)


def relax_step(
    z: Tensor, x_in: Tensor, g1: Tensor, b1: Tensor, g2: Tensor, b2: Tensor,
    w_qkv: Tensor, w_o: Tensor, w_up: Tensor, b_up: Tensor, w_down: Tensor, b_down: Tensor,
    heads: int = 16, eps: float = 0.1, c: float = 1.0,
) -> Tensor:  # fmt: skip
    batch, steps, width = z.shape
    qkv = F.linear(F.layer_norm(z, (width,), g1, b1), w_qkv)
    q, k, v = qkv.view(batch, steps, 3, heads, -1).permute(2, 0, 3, 1, 4)
    q, k = (F.rms_norm(t, t.shape[-1:], eps=1e-6).to(v.dtype) for t in (q, k))
    mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    attention = F.linear(mixed.transpose(1, 2).reshape(z.shape), w_o)
    hidden = F.gelu(F.linear(F.layer_norm(z, (width,), g2, b2), w_up, b_up), approximate="tanh")
    return z + eps * (x_in - z + attention + F.linear(hidden, w_down, b_down) - c * z)
