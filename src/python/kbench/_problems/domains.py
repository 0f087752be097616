"""Refuses values that an operator asserts on. On a GPU its assertion would end the CUDA context."""

from typing import Any

import torch

from .._hosting.eager_mode import EagerMode
from .work import named_arguments

# Each has `self`, `dim` and `index`.
ALONG_ONE_AXIS = {"gather", "index_select", "index_add", "index_copy", "scatter", "scatter_add"}
INDEXING = {"index", "index_put", "embedding", *ALONG_ONE_AXIS}


def needs_domain_check(operators: set[str], has_thresholds: bool) -> bool:
    """An index depends on real values only through a rounding or a comparison."""
    return "binary_cross_entropy" in operators or (has_thresholds and not operators.isdisjoint(INDEXING))


def ranges_of(name: str, given: dict[str, Any]) -> list[tuple[torch.Tensor, int, int]]:
    """Operands, with the least and the most that they may hold."""
    if name == "binary_cross_entropy":
        return [(given["self"], 0, 1), (given["target"], 0, 1)]
    if name == "embedding":
        return [(given["indices"], 0, len(given["weight"]) - 1)]
    if name in ALONG_ONE_AXIS and given["self"].dim() > 0:
        return [(given["index"], 0, given["self"].shape[given["dim"]] - 1)]
    if name in ("index", "index_put"):
        extents, ranges = iter(given["self"].shape), []
        for index in given["indices"]:
            is_mask = index is not None and index.itemsize == 1
            covered = [next(extents) for _ in range(index.dim() if is_mask else 1)]
            if index is not None and not is_mask:
                ranges.append((index, -covered[0], covered[0] - 1))
        return ranges
    return []


class DomainCheck(EagerMode):
    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = function._overloadpacket.__name__.strip("_") if function.namespace == "aten" else ""
        for operand, least, most in ranges_of(name, named_arguments(function, args, kwargs or {})):
            if not ((operand >= least) & (operand <= most)).all():
                raise ValueError(f"{name} takes only values from {least} to {most}")
        return function(*args, **(kwargs or {}))
