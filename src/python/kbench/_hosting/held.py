"""The tensors that one side holds, for each copy of the rotation, so that all of them are cold."""

import math
from collections.abc import Callable

import torch

from .holdings import Function, Tensors, Transform, find_tensors, on_tensors, unchanged
from .memory import duplicate, same_bits
from .rebinding import writing_back

# As for the harness's own copies.
CACHE_SIZES_BETWEEN_USES = 3


def listing(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


class Held:
    """The harness rotates those that stand for the problem's. Others that are only read are copied here."""

    def __init__(self, function: Function, device: torch.device, l2_bytes: int) -> None:
        self.function = function
        self.device = device
        self.l2_bytes = l2_bytes
        self.tensors = find_tensors(function, device)
        self.matched: dict[str, str] = {}
        self.state: list[str] = []  # the problem's tensors that a call updates
        self.strangers: list[str] = []  # parameters and buffers that stand for none of the reference's
        self.missing: list[str] = []  # and those of the reference that none stands for
        self.read_only: list[torch.Tensor] = []
        self.transform: Transform = unchanged
        self.copies_made = 0
        self.own_copies: list[dict[int, torch.Tensor]] | None = None

    def unmatched(self) -> Tensors:
        return {name: tensor for name, tensor in self.tensors.items() if name not in self.matched}

    def describe_unmatched(self) -> str:
        """For the message of a failure, which they may explain."""
        own = f"its {listing(self.strangers)} matched nothing of the reference's" if self.strangers else ""
        theirs = f"nothing of its own matched the reference's {listing(self.missing)}" if self.missing else ""
        return ", and ".join(filter(None, (own, theirs)))

    def _on(self, tensors: Tensors, own_copy: dict[int, torch.Tensor]) -> Function:
        replacements = dict(own_copy)
        for name, declared in self.matched.items():
            own, given = self.tensors[name], tensors[declared]
            replacements[id(own)] = given if given.stride() == own.stride() else duplicate(own).copy_(given)
        state = [tensors[name] for name in self.state]
        return on_tensors(self.function, replacements, self.device, writing_back(state, self.transform))

    def _find_read_only(self, call_on_new_values: Callable[[], object]) -> list[torch.Tensor]:
        """One that a call writes is scratch, and may be tied to its address, as in a CUDA graph."""
        matched = {id(self.tensors[name]) for name in self.matched}
        own = [one for one in find_tensors(self.function, self.device).values() if id(one) not in matched]
        if not own:
            return []
        before = [duplicate(tensor) for tensor in own]
        call_on_new_values()
        return [tensor for tensor, old in zip(own, before, strict=True) if same_bits(tensor, old)]

    def for_next_copy(self, tensors: Tensors, call_on_new_values: Callable[[Function], object]) -> Function:
        """The first copy has been called before the second is asked for, so caches have been filled."""
        number, self.copies_made = self.copies_made, self.copies_made + 1
        if number == 0:
            return self._on(tensors, {})
        if self.own_copies is None:
            self.read_only = self._find_read_only(lambda: call_on_new_values(self._on(tensors, {})))
            self.own_copies = [{}]
        held_bytes = max(sum(tensor.nbytes for tensor in self.read_only), 1)
        place = number % (math.ceil(CACHE_SIZES_BETWEEN_USES * self.l2_bytes / held_bytes) + 1)
        if place == len(self.own_copies):
            self.own_copies.append({id(tensor): duplicate(tensor) for tensor in self.read_only})
        return self._on(tensors, self.own_copies[place])
