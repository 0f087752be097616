"""w4a16 as a PyTorch user would write it: dequantise once, then multiply."""

import torch
from torch import Tensor


def prepare(b: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    levels = torch.stack([b & 15, b >> 4], -1).view(*scales.shape, -1)
    return ((levels.float() - zeros[..., None]) * scales[..., None]).flatten(1).to(scales.dtype)


def run(a: Tensor, prepared: Tensor) -> dict[str, Tensor]:
    return {"out": a @ prepared.t()}
