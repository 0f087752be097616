"""Checks and times the forward and backward passes of a custom SwiGLU."""

from typing import Any

import kbench
import torch
import torch.nn.functional as F


class SwiGlu(torch.autograd.Function):
    """Saves only its inputs, and computes the sigmoid again in the backward pass."""

    @staticmethod
    def forward(ctx: Any, gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(gate, up)
        return F.silu(gate).mul_(up)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        gate, up = ctx.saved_tensors
        sigmoid = gate.sigmoid()
        return grad * up * sigmoid * (1 + gate * (1 - sigmoid)), grad * gate * sigmoid


def reference(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return F.silu(gate) * up


device = "cuda" if torch.cuda.is_available() else "cpu"
gate, up = torch.randn(2, 256, 1024, device=device)
row = kbench.bench(SwiGlu.apply, reference, gate, up, backward=True)
print(row)
