"""Other values for an input, which must be as valid as those that it came with."""

import torch

from .constants import constant_of, with_noise
from .layouts import in_layout_of, is_real

# A corner of this size shows a pattern, and no random tensor has one by chance.
CORNER = 64
LEAST_SQUARE = 4
LEAST_SORTED = 16


def corner_of(tensor: torch.Tensor) -> torch.Tensor:
    """Of its first matrix, on the CPU."""
    matrix = torch.atleast_2d(tensor.detach()[(0,) * (tensor.dim() - 2)])
    return matrix[:CORNER, :CORNER].cpu().double()


def has_two_values(tensor: torch.Tensor) -> bool:
    """As a mask or a label has."""
    if tensor.numel() < LEAST_SORTED or len(corner_of(tensor).unique()) > 2:
        return False
    low, high = torch.aminmax(tensor)
    return bool(low < high and ((tensor == low) | (tensor == high)).all())


def has_order(tensor: torch.Tensor) -> bool:
    """Whether it is symmetric, triangular or sorted."""
    corner = corner_of(tensor)
    if len(corner.unique()) == 1:
        return False
    if corner.shape[1] >= LEAST_SORTED and (corner[:, 1:] >= corner[:, :-1]).all():
        return True
    if min(corner.shape) < LEAST_SQUARE or tensor.shape[-1] != tensor.shape[-2]:
        return False
    rows, columns = torch.triu_indices(*corner.shape, offset=1, device="cpu")
    upper, lower = corner[rows, columns], corner[columns, rows]
    return torch.equal(upper, lower) or len(upper.unique()) == 1 or len(lower.unique()) == 1


def has_pattern(tensor: torch.Tensor) -> bool:
    """One that a right solution may rely on, and that the harder inputs would break."""
    return is_real(tensor) and not tensor.is_meta and (has_order(tensor) or has_two_values(tensor))


def give_both_signs(tensor: torch.Tensor) -> None:
    """To a symmetric or triangular matrix, by negating some rows and the same columns.

    That keeps its pattern, its diagonal and its eigenvalues. Any other tensor stays as it is.
    """
    is_square = tensor.dim() >= 2 and tensor.shape[-1] == tensor.shape[-2]
    if not (is_square and is_real(tensor)) or has_two_values(tensor) or not tensor.isfinite().all():
        return
    if torch.equal(tensor, tensor.mT) or not tensor.triu(1).any() or not tensor.tril(-1).any():
        signs = 2 * torch.randint(2, (tensor.shape[-1],), device=tensor.device) - 1
        tensor.mul_(signs).mul_(signs[:, None])


def permuted(tensor: torch.Tensor) -> torch.Tensor:
    """Along the last axis, which keeps what holds for a whole row, such as its sum or its norm."""
    axis = next((axis for axis in reversed(range(tensor.dim())) if tensor.shape[axis] > 1), None)
    if axis is None:
        return tensor
    movable = tensor.view(torch.uint8) if tensor.itemsize == 1 else tensor
    order = torch.randperm(tensor.shape[axis], device=tensor.device)
    return movable.index_select(axis, order).view(tensor.dtype)


def must_stay(tensor: torch.Tensor, is_patterned: bool) -> bool:
    """Integers do, and so does a mask with an order, such as a causal one."""
    return not tensor.is_floating_point() or (is_patterned and has_order(tensor) and has_two_values(tensor))


def rearranged(tensor: torch.Tensor, is_patterned: bool) -> torch.Tensor:
    """For one that cannot be drawn again. Scaling keeps an order."""
    if must_stay(tensor, is_patterned):
        return tensor
    is_ordered = is_patterned and has_order(tensor)
    return in_layout_of(tensor, tensor * (1 - float(torch.rand(())) / 2) if is_ordered else permuted(tensor))


def without_constant(tensor: torch.Tensor, seed: int, name: str) -> torch.Tensor:
    """A gain of ones or a bias of zeros would hide a solution that ignores it."""
    constant = constant_of(tensor)
    return tensor if constant is None else in_layout_of(tensor, with_noise(tensor, constant, seed, name))
