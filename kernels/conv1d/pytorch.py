"""conv1d as a PyTorch user would write it. The new state is returned, which spares a copy into the old."""

import torch
import torch.nn.functional as F
from torch import Tensor

# The most that this, in fp64, may differ from the oracle.
ORACLE_DISTANCE = 1e-6


def conv1d(
    x: Tensor, w: Tensor, bias: Tensor | None, state: Tensor, silu: bool = True
) -> tuple[Tensor, Tensor]:
    """x (B,S,C), w (C,K), state (B,C,K-1) oldest first. Returns the output and the next state."""
    steps, taps = x.shape[1], w.shape[1]
    wide = torch.promote_types(x.dtype, torch.float32)
    history = torch.cat([state.transpose(1, 2), x], dim=1)
    total = history[:, :steps].to(wide) * w[:, 0].to(wide)
    for tap in range(1, taps):
        total = total + history[:, tap : tap + steps].to(wide) * w[:, tap].to(wide)
    if bias is not None:
        total = total + bias.to(wide)
    return (F.silu(total) if silu else total).to(x.dtype), history[:, steps:].transpose(1, 2).contiguous()


def run(
    x: Tensor, w: Tensor, kind: str, silu: bool, bias: Tensor | None = None, state: Tensor | None = None
) -> dict[str, Tensor]:
    batch, _, channels = x.shape
    before = x.new_zeros(batch, channels, w.shape[1] - 1) if state is None else state
    out, after = conv1d(x, w, bias, before, silu)
    results = {} if state is None else {"new_state" if kind == "inout" else "state": after}
    if not kind.endswith("gqa"):
        return {"out": out, **results}
    fifth = channels // 5
    head = fifth if fifth < 8 else fifth // 8 * 8
    q, k, v = out.split([head, head, channels - 2 * head], dim=-1)
    return {"q": q, "k": k, "v": v, **results}
