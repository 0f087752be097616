"""A PyTorch reference at one shape. Each format has a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves

from .._hosting.compiler import running_eagerly
from .._hosting.holdings import Function, Tensors, Transform, find_tensors, on_tensors, unchanged
from .._hosting.memory import duplicate
from .._hosting.rebinding import writing_back
from .._library import Json
from ..errors import Unsupported
from .constants import constant_of
from .layouts import is_real, with_strides
from .new_values import without_constant
from .seeds import seed_generators
from .signature import Signature, find_signature
from .tolerances import Tolerance
from .work import WorkCounter

CASTS = {"bf16": torch.bfloat16, "f16": torch.float16}


class Amplitude(NamedTuple):
    """How the inputs of every draw but the first differ from the problem's own."""

    scale: float = 1
    is_centred: bool = False


class Instance(ABC):
    function: Function
    is_checked = True
    updates_state = True

    def __init__(self, problem: Json, settings: Json, device: torch.device) -> None:
        self.problem = problem
        self.settings = settings
        self.device = device
        self.seed: int = settings.get("seed", 0)
        self.precision: str = settings.get("precision", "")
        self.amplitude = Amplitude()
        self.key_orders: dict[frozenset[Any], list[Any]] = {}

    @property
    def forward(self) -> "Instance":
        """Another, where this one has the backward pass too."""
        return self

    @abstractmethod
    def draw_inputs(self, number: int) -> Tensors:
        """The generators are seeded. The caller changes none of the tensors."""

    @abstractmethod
    def arguments(self, tensors: Mapping[str, torch.Tensor]) -> list[Any]:
        """For the reference, and for solutions that take the same."""

    def stated(self, name: str) -> Any:
        """The problem's own `flops`, `bytes` or `input_range`."""
        return None

    def stated_tolerance(self) -> Json | None:
        return None

    def least_tolerances(self) -> dict[str, Tolerance]:
        return {}

    def differentiable_inputs(self) -> list[str]:
        """Those that ask for a gradient."""
        return []

    def calling(
        self, own_names: Mapping[str, str] | None = None, optimise: Transform = unchanged
    ) -> Transform:
        """What a function goes through before it is called. `own_names` are a solution's for what is held."""
        return optimise

    def call_counted(self, function: Function, arguments: list[Any], counter: WorkCounter) -> Any:
        """Leaves in `counter` the work of one timed call."""
        return function(*arguments)

    def close(self) -> None:
        return

    def wide_function(self) -> Function:
        return self.function

    def name_outputs(self, count: int, taken: list[str]) -> list[str]:
        stem = "result" if any(name.startswith("out") for name in taken) else "out"
        return [stem] if count == 1 else [f"{stem}{index}" for index in range(count)]

    def leaves(self, result: Any) -> list[Any]:
        """A dictionary's come in the order that the reference gave its keys."""
        leaves = []
        for leaf in tree_leaves(result, is_leaf=lambda one: isinstance(one, dict)):
            if isinstance(leaf, dict):
                keys = self.key_orders.setdefault(frozenset(leaf.keys()), list(leaf.keys()))
                leaves += Instance.leaves(self, [leaf[key] for key in keys])
            elif leaf is not None and not (isinstance(leaf, torch.Tensor) and leaf.numel() == 0):
                leaves.append(leaf)
        return leaves if self.is_checked else [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]

    def is_constant(self, name: str) -> bool:
        return False

    def is_drawn_anew(self, name: str) -> bool:
        return True

    def has_structure(self, name: str) -> bool:
        """Whether other values than those drawn may be invalid."""
        return False

    @cached_property
    def held(self) -> Tensors:
        return find_tensors(self.function, self.device)

    def held_values(self) -> Tensors:
        return self.held

    def without_constants(self, inputs: Tensors, number: int) -> Tensors:
        """Which are written, and so may have to start as zeros, is known once the reference has run."""
        if number == 0 or "signature" not in vars(self):
            return inputs
        state = self.signature.named("state")
        return {
            name: one if name in state else without_constant(one, self.seed + number, name)
            for name, one in inputs.items()
        }

    def seed_draw(self, number: int) -> None:
        seed_generators((self.seed * 1_000_003 + number) % 2**63, self.device)

    def drawn(self, number: int) -> Tensors:
        """The inputs alone."""
        self.seed_draw(number)
        inputs = self.draw_inputs(number)
        if number == 0 or self.amplitude == Amplitude():
            return inputs
        scale, is_centred = self.amplitude
        for name, values in inputs.items():
            if is_real(values) and not self.has_structure(name):
                inputs[name] = (values - values.mean().nan_to_num(0, 0, 0) if is_centred else values) * scale
        return inputs

    def draw(self, number: int) -> Tensors:
        """Every tensor that is read. Draw 0 is the problem's own, and the one that is timed."""
        values = self.held_values()
        held = {name: values[own] for own, name in self.signature.held_names.items()}
        tensors, state = {**self.drawn(number), **held}, self.signature.named("state")
        if number > 0 and self.is_checked and any(constant_of(tensors[name]) is not None for name in state):
            # An empty cache would hide a solution that never reads it. So a call on other inputs fills it.
            left = self.evaluate({**self.drawn(number + 1), **held}, False)
            tensors.update((name, left[name]) for name in state)
        return tensors

    def evaluate(self, given: Tensors, widened: bool, *modes: AbstractContextManager[Any]) -> Tensors:
        """Every written tensor. `given` is left as it is, and `modes` apply to the reference's call alone."""
        signature = self.signature
        state = signature.named("state")

        def own(tensor: torch.Tensor, is_written: bool) -> torch.Tensor:
            if widened and is_real(tensor) and tensor.dtype != torch.float64:
                return tensor.double()
            return duplicate(tensor) if is_written else tensor

        # The harness keeps these row-major, and a reference may depend on their strides, as `view` does.
        strides = {one["name"]: one.get("strides") for one in signature.tensors}
        tensors = {name: with_strides(own(one, name in state), strides[name]) for name, one in given.items()}
        replacements = {
            id(one): tensors[signature.held_names[name]]
            if name in signature.held_names
            else own(one, name in signature.scratch)
            for name, one in self.held.items()
        }
        calling = writing_back((tensors[name] for name in state), self.calling())
        function = on_tensors(
            self.wide_function() if widened else self.function, replacements, self.device, calling
        )
        arguments = self.arguments(tensors)
        with running_eagerly(), ExitStack() as entered:
            for mode in modes:
                entered.enter_context(mode)
            results = self.leaves(function(*arguments))
        if [one.shape for one in results] != signature.shapes:
            raise Unsupported("the shape of its reference's result depends on the values of its inputs")
        written = {
            **{name: tensors[name] for name in state},
            **dict(zip(signature.returned, results, strict=True)),
        }
        return written | signature.unordered.sorted_companions(written) if signature.unordered else written

    def describe(self) -> Json:
        return {"tensors": self.signature.tensors, "is_checked": self.is_checked, **self.signature.work}

    @cached_property
    def signature(self) -> Signature:
        return find_signature(self)
