"""A tensor's layout, as the harness is told it."""

from collections.abc import Sequence
from typing import Any

import torch

from .._hosting.memory import PACKED


def without_repeats(tensor: torch.Tensor) -> torch.Tensor:
    """An expanded tensor's own memory: each axis of stride 0 is cut to one element."""
    return tensor[tuple(slice(0, 1) if stride == 0 else slice(None) for stride in tensor.stride())]


def overlaps(tensor: torch.Tensor) -> bool:
    covered = 1
    for stride, extent in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if extent > 1 and stride < covered:
            return True
        covered += (extent - 1) * stride
    return False


def with_strides(values: torch.Tensor, strides: Sequence[int] | None) -> torch.Tensor:
    if not strides or values.stride() == tuple(strides):
        return values
    return torch.empty_strided(values.shape, strides, dtype=values.dtype, device=values.device).copy_(values)


def in_layout_of(model: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    return with_strides(values, None if overlaps(model) else model.stride())


def declare(name: str, tensor: torch.Tensor, role: str) -> dict[str, Any]:
    dtype = str(tensor.dtype).removeprefix("torch.")
    extents = list(tensor.shape)
    if dtype in PACKED:
        return {"name": name, "role": role, "dtype": dtype, "extents": [*extents[:-1], 2 * extents[-1]]}
    # Sliding windows share elements, which the harness cannot give values of their own.
    strides = [] if role == "output" or overlaps(tensor) else list(tensor.stride())
    return {"name": name, "role": role, "dtype": dtype, "extents": extents, "strides": strides}


def is_real(tensor: torch.Tensor) -> bool:
    """Whether it holds floating-point values that arithmetic works on."""
    return bool(tensor.is_floating_point() and tensor.itemsize > 1)


def working_range(tensor: torch.Tensor) -> list[float]:
    """Both signs at the size that the problem draws: on positive values alone, too much cancels or hides."""
    finite = (tensor.float() if tensor.itemsize < 2 else tensor).nan_to_num(0, 0, 0)
    largest = 2 * max(abs(float(bound)) for bound in torch.aminmax(finite))
    return [-largest, largest, largest / 64] if largest < float("inf") else [0, 0, 0]


def sample_of(tensor: torch.Tensor, most: int = 1 << 20) -> torch.Tensor:
    """Elements from all over it, the same ones for any tensor of its shape."""
    if tensor.numel() <= most:
        return tensor.double().flatten().clone()
    step = tensor.numel() // most | 1
    return tensor.flatten()[::step].double().clone()
