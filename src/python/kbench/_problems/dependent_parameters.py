"""Parameters that start as a function of another, which would hide a solution that reads only that other.

A TransformerEncoder's layers start as copies of one layer, and weight_norm's gain as its direction's norms.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import torch

from .._hosting.holdings import Tensors
from .._hosting.memory import same_bits
from .layouts import is_real

FINGERPRINT_ELEMENTS = 8


def is_learnt(tensor: torch.Tensor) -> bool:
    """A frozen parameter may be a mask or a table, which a solution may compute for itself."""
    is_parameter = isinstance(tensor, torch.nn.Parameter) and not torch.nn.parameter.is_lazy(tensor)
    return is_parameter and tensor.requires_grad and is_real(tensor) and not tensor.is_meta


def copies_among(tensors: Tensors) -> set[str]:
    """The parameters that equal another."""
    alike: dict[Hashable, list[str]] = defaultdict(list)
    for name, one in tensors.items():
        if is_learnt(one) and one.numel() > 1:
            fingerprint = tuple(one.flatten()[:FINGERPRINT_ELEMENTS].tolist())
            alike[one.shape, one.dtype, fingerprint].append(name)
    return {
        name
        for names in alike.values()
        for name in names
        if any(other != name and same_bits(tensors[name], tensors[other]) for other in names)
    }


def are_norms_of(found: torch.Tensor, slices: torch.Tensor) -> bool:
    rounding = 8 * torch.finfo(found.dtype).eps
    # The first slice rules out nearly all, at little cost.
    return all(
        torch.allclose(found[:count], slices[:count].flatten(1).norm(dim=1).to(found), rounding, 0)
        for count in (1, None)
    )


def is_norm_of_any(gain: torch.Tensor, weights: Iterable[torch.Tensor]) -> bool:
    """Of a whole weight, or of each slice along one of its axes."""
    found = gain.detach().flatten()
    if not is_learnt(gain) or len(found) == 0 or not found.min() > 0:
        return False
    larger = [one.detach() for one in weights if is_learnt(one) and one.numel() > len(found)]
    if len(found) == 1:
        return any(are_norms_of(found, one[None]) for one in larger)
    return bool(found.min() < found.max()) and any(
        are_norms_of(found, one.movedim(axis, 0))
        for one in larger
        for axis, size in enumerate(one.shape)
        if size == len(found)
    )


def norms_among(tensors: Tensors) -> set[str]:
    """The parameters that are the norms of another in their module."""
    of_module: dict[str, list[torch.Tensor]] = defaultdict(list)
    for name, one in tensors.items():
        of_module[name.rpartition(".")[0]].append(one)
    return {name for name, one in tensors.items() if is_norm_of_any(one, of_module[name.rpartition(".")[0]])}
