"""A tensor's tolerance, from the reference's own error against the oracle."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch

from .jumps import OWN_ERROR_FACTOR
from .layouts import sample_of

ELEMENT_OVER_WHOLE = 10
# A right fp32 sum in plain order is up to 16 times as far off as a library's. Narrower dtypes get one ulp.
LEAST_TOLERANCES = {torch.float32: 1e-5, torch.float64: 1e-12}
# An element that is this many times as far off as nearly all the others has met a jump.
JUMP_OVER_TYPICAL = 16
CHUNK = 1 << 26


class Tolerance(NamedTuple):
    rel_l2: float = 0
    element: float = 0  # as a share of |expected| + RMS


def least_tolerance(dtype: torch.dtype) -> Tolerance:
    least = LEAST_TOLERANCES.get(dtype) or torch.finfo(dtype).eps
    return Tolerance(least, ELEMENT_OVER_WHOLE * least)


def chunks(*tensors: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
    return zip(*(tensor.reshape(-1).split(CHUNK) for tensor in tensors), strict=True)


def distance(own: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    """Zero where either is not finite."""
    return (own.double() - expected).abs_().nan_to_num_(0, 0)


def rms_of(expected: torch.Tensor) -> float:
    norms = (float(part.double().nan_to_num(0, 0, 0).norm()) for (part,) in chunks(expected))
    return math.hypot(*norms) / math.sqrt(expected.numel())


def open_own_jumps(own: torch.Tensor, expected: torch.Tensor, slack: torch.Tensor) -> None:
    """The reference's own answer is right at a jump, even at one that no moved run has shown."""
    error = distance(own, expected)
    is_unsettled = slack > 0
    if own.is_floating_point() and own.itemsize > 1:
        share = (error / (expected.abs() + rms_of(expected))).nan_to_num_(0, 0)
        typical = float(sample_of(share).quantile(0.75))
        is_unsettled |= share > max(JUMP_OVER_TYPICAL * typical, least_tolerance(own.dtype).element)
    else:
        is_unsettled |= error > 0
    slack.copy_(torch.where(is_unsettled, torch.maximum(slack.double(), error), 0))


def measured_tolerance(own: torch.Tensor, expected: torch.Tensor, slack: torch.Tensor | None) -> Tolerance:
    """From the settled elements alone."""
    least, rms = least_tolerance(own.dtype), rms_of(expected)
    if rms == 0:
        return least
    error_norm = worst = 0.0
    settled = expected.numel() if slack is None else int((slack == 0).sum())
    for mine, wanted, *open_by in chunks(own, expected, *([] if slack is None else [slack])):
        error = distance(mine, wanted)
        if open_by:
            error *= open_by[0] == 0
        error_norm = math.hypot(error_norm, error.norm())
        worst = max(worst, float(error.div_(wanted.abs().nan_to_num_(0, 0).add_(rms)).max()))
    whole = error_norm / math.sqrt(max(settled, 1)) / rms
    return Tolerance(
        max(OWN_ERROR_FACTOR * whole, least.rel_l2), max(OWN_ERROR_FACTOR * worst, least.element)
    )


def widest(first: Tolerance, second: Tolerance) -> Tolerance:
    return Tolerance(*map(max, first, second))
