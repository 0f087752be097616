"""attention as a PyTorch user would write it. On a GPU that is FlashAttention-2."""

import torch
from torch import Tensor


def flash_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool, window: int) -> tuple[Tensor, Tensor]:
    seq, kv_seq = q.shape[1], k.shape[1]
    sides = {"window_size_left": window - 1, "window_size_right": 0} if window else {}
    out, lse, *_ = torch.ops.aten._flash_attention_forward(
        q, k, v, None, None, seq, kv_seq, 0.0, causal, False, **sides
    )
    # It gives +inf to a query that sees no key.
    return out, lse.masked_fill(lse == torch.inf, -torch.inf) if seq > kv_seq else lse


def plain_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool, window: int) -> tuple[Tensor, Tensor]:
    seq, kv_seq, group = q.shape[1], k.shape[1], q.shape[2] // k.shape[2]
    wide = torch.promote_types(q.dtype, torch.float32)
    keys, values = (one.to(wide).repeat_interleave(group, 2) for one in (k, v))
    scores = torch.einsum("bqhd,bkhd->bhqk", q.to(wide), keys) * q.shape[-1] ** -0.5
    if causal:
        age = torch.arange(kv_seq - seq, kv_seq)[:, None] - torch.arange(kv_seq)
        scores = scores.masked_fill((age < 0) | (age >= (window or kv_seq)), -torch.inf)
    lse = scores.logsumexp(-1)
    weights = scores.softmax(-1).masked_fill(lse[..., None] == -torch.inf, 0)
    return torch.einsum("bhqk,bkhd->bqhd", weights, values).to(q.dtype), lse


def run(q: Tensor, k: Tensor, v: Tensor, causal: bool, window: int) -> dict[str, Tensor]:
    out, lse = (flash_attention if q.is_cuda else plain_attention)(q, k, v, causal, window)
    return {"out": out, "lse": lse}
