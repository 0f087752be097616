"""A function's arguments, with a name in place of each tensor."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from .._hosting.holdings import Function, Tensors
from ..errors import Unsupported
from .layouts import without_repeats


@dataclass
class Slot:
    name: str
    expanded_to: torch.Size | None


def parameter_names(function: Function) -> list[str]:
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):  # a built-in one
        return []
    return [one.name for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]


class Arguments:
    def __init__(
        self, function: Function, values: Sequence[Any], is_input: Callable[[torch.Tensor], bool]
    ) -> None:
        """Any other tensor is passed as it is, like a number."""
        names = parameter_names(function)
        self.tensors: Tensors = {}
        self.structure = tree_flatten(list(values))[1]
        self.leaves: list[Any] = []
        self.requiring_grad: list[str] = []
        slots: dict[int, Slot] = {}
        for place, value in enumerate(values):
            stem = names[place] if place < len(names) else f"input{place}"
            leaves = tree_flatten(value)[0]
            for index, leaf in enumerate(leaves):
                if (
                    isinstance(leaf, torch.Tensor)
                    and leaf.numel() > 0
                    and is_input(leaf)
                    and id(leaf) not in slots
                ):
                    if leaf.layout != torch.strided or leaf.is_nested:
                        raise Unsupported(f"its input {stem} is sparse or nested, and not a dense tensor")
                    own = without_repeats(leaf.detach())
                    name = stem if len(leaves) == 1 else f"{stem}{index}"
                    slots[id(leaf)] = Slot(name, None if own.shape == leaf.shape else leaf.shape)
                    self.tensors[name] = own
                    self.requiring_grad += [name] if leaf.requires_grad else []
                self.leaves.append(slots.get(id(leaf), leaf))

    def outline(self) -> list[Any]:
        """All that tells one call from another, apart from its tensors' values."""
        numbers = [leaf for leaf in self.leaves if isinstance(leaf, int | float | str)]
        return [repr(numbers), *((name, one.shape, one.dtype) for name, one in self.tensors.items())]

    def take_tensors(self) -> Tensors:
        tensors, self.tensors = self.tensors, {}
        return tensors

    def filled(self, tensors: Mapping[str, torch.Tensor]) -> list[Any]:
        def fill(leaf: Any) -> Any:
            if not isinstance(leaf, Slot):
                return leaf.clone() if isinstance(leaf, torch.Tensor) else leaf
            return (
                tensors[leaf.name]
                if leaf.expanded_to is None
                else tensors[leaf.name].expand(leaf.expanded_to)
            )

        return list(tree_unflatten([fill(leaf) for leaf in self.leaves], self.structure))
