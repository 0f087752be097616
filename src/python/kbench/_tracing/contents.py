"""An expression that makes values like a tensor's, so that a saved problem holds none of the user's data."""

import math
from typing import NamedTuple

import torch

from .._problems.layouts import sample_of, without_repeats
from .._problems.work import MASKED_SCORE


class Contents(NamedTuple):
    expression: str
    is_random: bool
    is_mask: bool = False  # every draw has the same count of nonzero elements


def like_mask(mask: torch.Tensor) -> Contents:
    shape, count = list(mask.shape), int(mask.count_nonzero())
    ones = f"torch.ones({shape}, dtype=torch.bool)"
    if count in (0, mask.numel()):
        return Contents(ones if count else f"~{ones}", False, True)
    for diagonal in (0, shape[-1] - shape[-2]) if mask.dim() > 1 else ():
        causal = torch.ones_like(mask).tril(diagonal)
        if torch.equal(mask, causal) or torch.equal(~mask, causal):
            return Contents(f"{'' if torch.equal(mask, causal) else '~'}{ones}.tril({diagonal})", False, True)
    return Contents(f"torch.randperm({mask.numel()}).view({shape}) < {count}", True, True)


def like_integers(tensor: torch.Tensor) -> Contents:
    """Offsets stay sorted, and indices that are all different stay so."""
    values, shape = tensor.flatten().long(), list(tensor.shape)
    low, high = (int(bound) for bound in torch.aminmax(values))
    if 0 <= low <= high <= 1:
        return like_mask(tensor != 0)
    if (values.diff() >= 0).all():
        spaced = f"torch.linspace({low}, {high}, {len(values)}, dtype=torch.float64)"
        return Contents(f"{spaced}.round().view({shape})", False)
    if high - low < 1 << 24 and len(values.unique()) == len(values):
        shuffled = f"torch.randperm({high - low + 1})[:{len(values)}].view({shape})"
        return Contents(f"{shuffled} + {low}" if low else shuffled, True)
    return Contents(f"torch.randint({low}, {min(high + 1, 2**63 - 1)}, {shape})", True)


def like_floats(tensor: torch.Tensor) -> Contents:
    values, shape = sample_of(tensor, 1 << 16), list(tensor.shape)
    is_masked = values <= MASKED_SCORE
    if is_masked.any() and not values[~is_masked].any():
        mask = like_mask(tensor.float() > MASKED_SCORE)
        return Contents(
            f"torch.where({mask.expression}, 0.0, {max(float(values.min()), -1e30):.3g})", mask.is_random
        )
    values = values[values.isfinite() & ~is_masked]
    if not len(values):
        return noise(shape, 0, 1)
    low, high, mean, spread = (
        float(one) for one in (*torch.aminmax(values), values.mean(), values.std(correction=0))
    )
    if low == high:  # a solution could ignore a gain of ones or a bias of zeros
        return noise(shape, mean, 0.1 * (abs(mean) or 1))
    if low >= 0:  # it may be a variance or a probability
        return Contents(f"{low:.3g} + {min(high - low, 2 * (mean - low)):.3g} * torch.rand({shape})", True)
    return noise(shape, mean, spread)


def noise(shape: list[int], mean: float, spread: float) -> Contents:
    offset = f" + {mean:.3g}" if abs(mean) > 0.2 * spread else ""
    return Contents(f"{spread if math.isfinite(spread) else 1:.3g} * torch.randn({shape}){offset}", True)


def contents_of(tensor: torch.Tensor) -> Contents:
    """Of its own memory: an expanded axis has one element."""
    own = without_repeats(tensor)
    if own.numel() == 0 or own.is_complex():
        return Contents(f"torch.zeros({list(own.shape)})", False)
    if own.dtype == torch.bool:
        return like_mask(own)
    return like_floats(own) if own.is_floating_point() else like_integers(own)
