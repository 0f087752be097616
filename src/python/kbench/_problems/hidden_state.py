"""What a reference carries from one call to the next, outside its inputs, parameters and buffers."""

from typing import TYPE_CHECKING, Any

import torch

from .._hosting.compiler import running_eagerly
from .._hosting.holdings import Function, Tensors, Transform, on_tensors, unchanged
from .._hosting.memory import duplicate, same_bits
from .._hosting.rebinding import Place, namespaces_of, places_of, replaces, writing_back
from ..errors import Unsupported
from .layouts import sample_of

if TYPE_CHECKING:
    from .instance import Instance

# Two calls may differ by this much in relative L2, as sums by atomics do in bf16.
REPEAT_TOLERANCE = 1e-2


class AttributeWatch:
    """A transform that notices what calls assign to the attributes of a module, which holds `tensors`."""

    def __init__(self, transform: Transform, tensors: Tensors) -> None:
        self.transform = transform
        self.memories = {one.data_ptr(): (name, one.data) for name, one in tensors.items() if not one.is_meta}
        self.before: list[tuple[dict[str, Any], dict[str, Any]]] = []
        self.places: list[tuple[Place, str, torch.Tensor]] = []

    def __call__(self, function: Function) -> Function:
        self.before = [(space, dict(space)) for space in namespaces_of(function)]
        self.places = [
            (place, *self.memories[place.tensor.data_ptr()]) for place in places_of(function, self.memories)
        ]
        return self.transform(function)

    def changed(self) -> bool:
        return any(value is not old.get(key) for space, old in self.before for key, value in space.items())

    def assigned(self) -> set[str]:
        """Only new values count: cuDNN's RNNs move their weights, and change none."""
        return {
            name
            for place, name, memory in self.places
            if replaces(new := place.space.get(place.key), memory) and not same_bits(new, memory)
        }


def are_close(first: torch.Tensor, second: torch.Tensor) -> bool:
    first, second = first.nan_to_num(0, 0, 0), second.nan_to_num(0, 0, 0)
    return first.shape == second.shape and bool((first - second).norm() <= REPEAT_TOLERANCE * first.norm())


def repeats(instance: "Instance", written: list[str], restored: list[str]) -> bool:
    """Whether a second call does as the first did, once its inputs and some held tensors are restored."""
    inputs = instance.drawn(1)
    held = {name: duplicate(instance.held[name]) for name in written}
    replacements = {id(instance.held[name]): one for name, one in held.items()}
    function = on_tensors(
        instance.function, replacements, instance.device, writing_back(held.values(), unchanged)
    )

    def call() -> list[torch.Tensor]:
        arguments = instance.arguments({name: duplicate(one) for name, one in inputs.items()})
        with running_eagerly():
            results = instance.leaves(function(*arguments))
        samples = [sample_of(one) for one in (*results, *(held[name] for name in restored))]
        for name in restored:
            held[name].copy_(instance.held[name])
        return samples

    return all(map(are_close, call(), call()))


def carries_scratch(instance: "Instance", written: list[str], scratch: list[str]) -> bool:
    """Of the held tensors that a call writes, `scratch` are those that seem to be no part of its result."""
    if repeats(instance, written, [name for name in written if name not in scratch]):
        return False
    if scratch and repeats(instance, written, written):
        return True
    raise Unsupported(
        "a second call of its reference gives another result, from state that kbench cannot restore, "
        "such as a counter or a cache that grows: keep that in a tensor of a fixed shape"
    )
