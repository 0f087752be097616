"""State that a module updates by assignment, as in `self.mean = 0.9 * self.mean + ...`."""

from collections.abc import Container, Iterable
from typing import Any, NamedTuple, TypeGuard

import torch
from torch.utils._pytree import tree_map_only

from .holdings import Function, Transform, is_plain
from .memory import in_mode_of


class Place(NamedTuple):
    space: dict[str, Any]
    key: str
    tensor: torch.Tensor


def namespaces_of(function: Function) -> list[dict[str, Any]]:
    """Where a module and those in it keep their tensors and other attributes."""
    root = getattr(function, "__self__", function)
    modules = root.modules() if isinstance(root, torch.nn.Module) else ()
    spaces = (space for one in modules for space in (vars(one), one._buffers, one._parameters))
    return [space for space in spaces if isinstance(space, dict)]


def places_of(function: Function, addresses: Container[int]) -> list[Place]:
    return [
        Place(space, key, value)
        for space in namespaces_of(function)
        for key, value in space.items()
        if is_plain(value) and value.data_ptr() in addresses
    ]


def replaces(new: Any, old: torch.Tensor) -> TypeGuard[torch.Tensor]:
    """Whether it is a tensor like `old`, in other memory."""
    is_elsewhere = is_plain(new) and new.data_ptr() != old.data_ptr()
    return is_elsewhere and (new.shape, new.dtype, new.device) == (old.shape, old.dtype, old.device)


class WritingBack:
    """Copies what was assigned into the harness's tensor, where it is checked and where a graph reads it."""

    def __init__(self, call: Function, places: list[Place]) -> None:
        self.call = call
        # An assignment to .data takes the tensor itself off that memory.
        self.places = [(place, in_mode_of(place.tensor, place.tensor.data)) for place in places]
        self.addresses = [(*place, place.tensor.data_ptr()) for place in places]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        result = self.call(*arguments, **keywords)
        # Timed calls come through here, and most assign nothing.
        if all(one.data_ptr() == at and space.get(key) is one for space, key, one, at in self.addresses):
            return result
        updates = [
            (place, memory, new)
            for place, memory in self.places
            if replaces(new := place.space.get(place.key), memory)
        ]
        if not updates:
            return result
        overwritten = {memory.data_ptr() for _, memory, _ in updates}

        def kept(tensor: torch.Tensor) -> torch.Tensor:
            """It may be the old value of some state, or be about to move back to that state's memory."""
            return tensor.clone() if tensor.data_ptr() in overwritten else tensor.detach()

        result = tree_map_only(torch.Tensor, kept, result)
        for place, memory, new in [(place, memory, kept(new)) for place, memory, new in updates]:
            memory.copy_(new)
            place.tensor.data = memory
            place.space[place.key] = place.tensor
        return result


def writing_back(state: Iterable[torch.Tensor], transform: Transform) -> Transform:
    """For a function that holds the tensors of `state`. `transform` comes first."""
    addresses = {tensor.data_ptr() for tensor in state if not tensor.is_meta}

    def wrap(function: Function) -> Function:
        places = places_of(function, addresses)
        return WritingBack(transform(function), places) if places else transform(function)

    return wrap if addresses else transform
