"""A PyTorch reference at one shape. Each format has a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves

from .._hosting.compiler import running_eagerly
from .._hosting.holdings import Function, Tensors, Transform, find_tensors, on_tensors, unchanged
from .._hosting.matching import kinds_of
from .._hosting.memory import PACKED, duplicate, same_bits
from .._hosting.rebinding import writing_back
from .._library import Json
from ..errors import Unsupported, UsageError
from .constants import constant_of
from .domains import needs_domain_check
from .dropout import switch_off_dropout
from .hidden_state import AttributeWatch, carries_scratch
from .jumps import THRESHOLD, JumpSurvey
from .layouts import declare, is_real, overlaps, with_strides, working_range
from .new_values import without_constant
from .seeds import random_state, seed_generators
from .tolerances import Tolerance
from .work import WorkCounter

CASTS = {"bf16": torch.bfloat16, "f16": torch.float16}


class Amplitude(NamedTuple):
    """How the inputs of every draw but the first differ from the problem's own."""

    scale: float = 1
    is_centred: bool = False


@dataclass
class Signature:
    """What one run of the reference showed."""

    tensors: list[Json] = field(default_factory=list)
    returned: list[str] = field(default_factory=list)  # the tensor that each leaf of its result stands for
    shapes: list[torch.Size] = field(default_factory=list)  # of those leaves
    held_names: dict[str, str] = field(default_factory=dict)  # of those that the harness has, by their own
    scratch: list[str] = field(default_factory=list)  # held and written, but no part of the result
    index_outputs: list[str] = field(default_factory=list)  # that a selection such as topk gave
    jumps: set[str] = field(default_factory=set)  # the kinds of discontinuity that reach the other outputs
    work: Json = field(default_factory=dict)
    has_convolution: bool = False
    dropped_dropout: bool = False
    needs_domain_check: bool = False
    carries_scratch: bool = False  # from one call to the next, so that it is state after all

    def named(self, *roles: str) -> list[str]:
        return [one["name"] for one in self.tensors if one["role"] in roles]


@dataclass
class Trial:
    before: Tensors
    after: Tensors
    results: list[Any]
    counter: WorkCounter
    jumps: JumpSurvey
    is_random: bool
    sets_attributes: bool
    assigned: set[str]  # the held tensors that it replaced with others

    def changed(self, name: str) -> bool:
        is_written = name in self.counter.written or name in self.assigned
        return is_written or not same_bits(self.before[name], self.after[name])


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
        return {
            **{name: tensors[name] for name in state},
            **dict(zip(signature.returned, results, strict=True)),
        }

    def describe(self) -> Json:
        return {"tensors": self.signature.tensors, "is_checked": self.is_checked, **self.signature.work}

    def _try(self) -> Trial:
        """On new values, so that an output which already holds its result is seen to change."""
        before = {**self.drawn(1), **{f".{name}": one for name, one in self.held.items()}}
        after = {name: duplicate(one) for name, one in before.items()}
        replacements = {id(one): after[f".{name}"] for name, one in self.held.items()}
        attributes = AttributeWatch(self.calling(), after)
        function = on_tensors(self.function, replacements, self.device, attributes)
        arguments, generators = self.arguments(after), random_state(self.device)
        with running_eagerly(), WorkCounter(after) as counter, JumpSurvey() as jumps:
            result = self.call_counted(function, arguments, counter)
        is_random = not all(map(torch.equal, generators, random_state(self.device)))
        assigned = attributes.assigned() if self.updates_state else set()
        return Trial(
            before, after, self.leaves(result), counter, jumps, is_random, attributes.changed(), assigned
        )

    @cached_property
    def signature(self) -> Signature:
        signature, trial = Signature(), self._try()
        if trial.is_random and self.is_checked:
            switch_off_dropout()
            del trial
            signature.dropped_dropout, trial = True, self._try()
            if trial.is_random:
                raise Unsupported("its reference draws random numbers, so no result can be checked")
        for result in trial.results:
            if not isinstance(result, torch.Tensor):
                raise Unsupported(f"its reference returns a {type(result).__name__}, and not only tensors")
            if result.device.type != self.device.type:
                raise Unsupported(f"it is given tensors on {self.device}, and returns one on {result.device}")
        trial.counter.finish(trial.results)
        signature.carries_scratch = self._carries_scratch(trial)
        names = {**self._declare_inputs(trial, signature), **self._declare_held(trial, signature)}
        self._declare_outputs(trial, signature, names)
        self._declare_work(trial, signature, names)
        return signature

    def _is_result(self, name: str, trial: Trial, kinds: dict[int, str]) -> bool:
        """Whether what a call leaves in a held tensor is part of its result."""
        is_returned = any(result is trial.after[f".{name}"] for result in trial.results) or not trial.results
        # A fused batch norm has no use for the count of batches, and neither has the result.
        return (id(self.held[name]) in kinds or is_returned) and not name.endswith("num_batches_tracked")

    def _carries_scratch(self, trial: Trial) -> bool:
        if self.forward is not self:
            return self.forward.signature.carries_scratch
        kinds = kinds_of(self.function)
        written = [name for name in self.held if trial.changed(f".{name}")]
        scratch = [name for name in written if not self._is_result(name, trial, kinds)]
        is_suspect = self.is_checked and self.device.type != "meta" and bool(scratch or trial.sets_attributes)
        return is_suspect and carries_scratch(self, written, scratch)

    def _declare_inputs(self, trial: Trial, signature: Signature) -> dict[str, str]:
        inputs = {name: one for name, one in trial.before.items() if not name.startswith(".")}
        for name, drawn in inputs.items():
            role = "state" if trial.changed(name) else "weight" if self.is_constant(name) else "input"
            signature.tensors.append(declare(name, drawn, role))
            if drawn.is_floating_point() and not (
                drawn.is_meta or self.has_structure(name) or drawn.dtype in PACKED.values()
            ):
                stated = self.stated("input_range")
                signature.tensors[-1]["range"] = [*map(float, stated), 0] if stated else working_range(drawn)
        return {name: name for name in inputs}

    def _declare_held(self, trial: Trial, signature: Signature) -> dict[str, str]:
        kinds, taken = kinds_of(self.function), signature.named("input", "weight", "state")
        for name, held in self.held.items():
            key = f".{name}"
            if trial.changed(key) and not (signature.carries_scratch or self._is_result(name, trial, kinds)):
                signature.scratch.append(name)
                continue
            is_used = (
                id(held) in kinds or key in trial.counter.touched or trial.changed(key) or not self.is_checked
            )
            if is_used and not overlaps(held) and not held.is_complex():
                signature.held_names[name] = f"model.{name}" if name in taken else name
                role = "state" if trial.changed(key) else "weight"
                signature.tensors.append(declare(signature.held_names[name], held, role))
        return {f".{own}": name for own, name in signature.held_names.items()}

    def _declare_outputs(self, trial: Trial, signature: Signature, names: dict[str, str]) -> None:
        state = signature.named("state")
        updated = {
            id(trial.after[key]): name
            for key, name in names.items()
            if name in state and key not in trial.assigned
        }
        fresh = iter(
            self.name_outputs(sum(id(one) not in updated for one in trial.results), list(names.values()))
        )
        for result in trial.results:
            name = updated.get(id(result)) or next(fresh)
            signature.returned.append(name)
            signature.shapes.append(result.shape)
            if id(result) not in updated:
                signature.tensors.append(declare(name, result, "output"))
                if trial.jumps.selection_behind(result) and not self.stated_tolerance():
                    signature.index_outputs.append(name)
                    signature.tensors[-1]["own_comparison"] = True
        signature.jumps = trial.jumps.kinds_reaching(trial.results)
        for tensor in signature.tensors:
            tensor["has_open_elements"] = bool(signature.jumps)

    def _declare_work(self, trial: Trial, signature: Signature, names: dict[str, str]) -> None:
        counter = trial.counter
        has_custom_kernel = counter.has_custom_kernel or any(
            trial.changed(key) and key not in counter.touched for key in trial.before
        )
        touched = {name: max(counter.touched.get(key, 0), 1) for key, name in names.items()}
        for tensor in signature.tensors:
            if tensor["name"] in touched and not has_custom_kernel:
                tensor["touched_bytes"] = touched[tensor["name"]]
        stated = {name: self.stated(name) for name in ("flops", "bytes") if self.stated(name) is not None}
        for name, value in stated.items():
            if not isinstance(value, int | float) or not 0 <= value < float("inf"):
                raise UsageError(f"{name} must be a number that is not negative, and is {value!r}")
        is_known = bool(stated) or not (has_custom_kernel or counter.uncounted)
        signature.work = {"flops": counter.flops, **stated, "is_work_known": is_known}
        signature.has_convolution = counter.has_convolution
        signature.needs_domain_check = needs_domain_check(counter.operators, THRESHOLD in signature.jumps)
