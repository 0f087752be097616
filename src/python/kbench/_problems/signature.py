"""A reference's tensors, their roles and its work, from one watched call."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch

from .._hosting.compiler import running_eagerly
from .._hosting.holdings import Tensors, on_tensors
from .._hosting.matching import kinds_of
from .._hosting.memory import PACKED, duplicate, same_bits
from .._library import Json
from ..errors import Unsupported, UsageError
from .domains import needs_domain_check
from .dropout import switch_off_dropout
from .hidden_state import AttributeWatch, carries_scratch
from .jumps import SELECTION, THRESHOLD, JumpSurvey
from .layouts import declare, is_real, overlaps, working_range
from .seeds import random_state
from .unordered import Unordered
from .work import WorkCounter

if TYPE_CHECKING:
    from .instance import Instance


@dataclass
class Signature:
    """What one run of the reference showed."""

    tensors: list[Json] = field(default_factory=list)
    returned: list[str] = field(default_factory=list)  # the tensor that each leaf of its result stands for
    shapes: list[torch.Size] = field(default_factory=list)  # of those leaves
    held_names: dict[str, str] = field(default_factory=dict)  # of those that the harness has, by their own
    scratch: list[str] = field(default_factory=list)  # held and written, but no part of the result
    index_outputs: list[str] = field(default_factory=list)  # that a selection such as topk gave
    unordered: Unordered | None = None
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


def run_trial(instance: "Instance") -> Trial:
    """On new values, so that an output which already holds its result is seen to change."""
    before = {**instance.drawn(1), **{f".{name}": one for name, one in instance.held.items()}}
    after = {name: duplicate(one) for name, one in before.items()}
    replacements = {id(one): after[f".{name}"] for name, one in instance.held.items()}
    attributes = AttributeWatch(instance.calling(), after)
    function = on_tensors(instance.function, replacements, instance.device, attributes)
    arguments, generators = instance.arguments(after), random_state(instance.device)
    with running_eagerly(), WorkCounter(after) as counter, JumpSurvey() as jumps:
        result = instance.call_counted(function, arguments, counter)
    is_random = not all(map(torch.equal, generators, random_state(instance.device)))
    assigned = attributes.assigned() if instance.updates_state else set()
    return Trial(
        before, after, instance.leaves(result), counter, jumps, is_random, attributes.changed(), assigned
    )


def is_result(instance: "Instance", name: str, trial: Trial, kinds: dict[int, str]) -> bool:
    """Whether what a call leaves in a held tensor is part of its result."""
    is_returned = any(result is trial.after[f".{name}"] for result in trial.results) or not trial.results
    # A fused batch norm has no use for the count of batches, and neither has the result.
    return (id(instance.held[name]) in kinds or is_returned) and not name.endswith("num_batches_tracked")


def scratch_is_state(instance: "Instance", trial: Trial) -> bool:
    if instance.forward is not instance:
        return instance.forward.signature.carries_scratch
    kinds = kinds_of(instance.function)
    written = [name for name in instance.held if trial.changed(f".{name}")]
    scratch = [name for name in written if not is_result(instance, name, trial, kinds)]
    is_suspect = (
        instance.is_checked and instance.device.type != "meta" and bool(scratch or trial.sets_attributes)
    )
    return is_suspect and carries_scratch(instance, written, scratch)


def declare_inputs(instance: "Instance", trial: Trial, signature: Signature) -> dict[str, str]:
    inputs = {name: one for name, one in trial.before.items() if not name.startswith(".")}
    for name, drawn in inputs.items():
        role = "state" if trial.changed(name) else "weight" if instance.is_constant(name) else "input"
        signature.tensors.append(declare(name, drawn, role))
        if drawn.is_floating_point() and not (
            drawn.is_meta or instance.has_structure(name) or drawn.dtype in PACKED.values()
        ):
            stated = instance.stated("input_range")
            signature.tensors[-1]["range"] = [*map(float, stated), 0] if stated else working_range(drawn)
    return {name: name for name in inputs}


def declare_held(instance: "Instance", trial: Trial, signature: Signature) -> dict[str, str]:
    kinds, taken = kinds_of(instance.function), signature.named("input", "weight", "state")
    for name, held in instance.held.items():
        key = f".{name}"
        if trial.changed(key) and not (signature.carries_scratch or is_result(instance, name, trial, kinds)):
            signature.scratch.append(name)
            continue
        is_used = (
            id(held) in kinds or key in trial.counter.touched or trial.changed(key) or not instance.is_checked
        )
        if is_used and not overlaps(held) and not held.is_complex():
            signature.held_names[name] = f"model.{name}" if name in taken else name
            role = "state" if trial.changed(key) else "weight"
            signature.tensors.append(declare(signature.held_names[name], held, role))
    return {f".{own}": name for own, name in signature.held_names.items()}


def find_unordered(trial: Trial, signature: Signature) -> Unordered | None:
    outputs = signature.named("output")
    results = {
        name: one for name, one in zip(signature.returned, trial.results, strict=True) if name in outputs
    }
    for name in signature.index_outputs:
        selection, shape = trial.jumps.selection_behind(results[name]), results[name].shape
        companions = [other for other, one in results.items() if one.shape == shape and is_real(one)]
        if selection and not selection.is_sorted and selection.dim is not None and companions:
            is_as_selected = shape == selection.indices.movedim(-1, selection.dim).shape
            return Unordered(name, selection.dim if is_as_selected else -1, companions)
    return None


def declare_outputs(instance: "Instance", trial: Trial, signature: Signature, names: dict[str, str]) -> None:
    state = signature.named("state")
    updated = {
        id(trial.after[key]): name
        for key, name in names.items()
        if name in state and key not in trial.assigned
    }
    fresh = iter(
        instance.name_outputs(sum(id(one) not in updated for one in trial.results), list(names.values()))
    )
    for result in trial.results:
        name = updated.get(id(result)) or next(fresh)
        signature.returned.append(name)
        signature.shapes.append(result.shape)
        if id(result) not in updated:
            signature.tensors.append(declare(name, result, "output"))
            if trial.jumps.selection_behind(result) and not instance.stated_tolerance():
                signature.index_outputs.append(name)
                signature.tensors[-1]["own_comparison"] = True
    signature.jumps = trial.jumps.kinds_reaching(trial.results)
    signature.unordered = find_unordered(trial, signature)
    if signature.unordered:  # a tie then moves the values of the other indices
        signature.jumps.add(SELECTION)
    for tensor in signature.tensors:
        tensor["has_open_elements"] = bool(signature.jumps)


def declare_work(instance: "Instance", trial: Trial, signature: Signature, names: dict[str, str]) -> None:
    counter = trial.counter
    has_custom_kernel = counter.has_custom_kernel or any(
        trial.changed(key) and key not in counter.touched for key in trial.before
    )
    touched = {name: max(counter.touched.get(key, 0), 1) for key, name in names.items()}
    for tensor in signature.tensors:
        if tensor["name"] in touched and not has_custom_kernel:
            tensor["touched_bytes"] = touched[tensor["name"]]
    stated = {name: instance.stated(name) for name in ("flops", "bytes") if instance.stated(name) is not None}
    for name, value in stated.items():
        if not isinstance(value, int | float) or not 0 <= value < float("inf"):
            raise UsageError(f"{name} must be a number that is not negative, and is {value!r}")
    is_known = bool(stated) or not (has_custom_kernel or counter.uncounted)
    signature.work = {"flops": counter.flops, **stated, "is_work_known": is_known}
    signature.has_convolution = counter.has_convolution
    signature.needs_domain_check = needs_domain_check(counter.operators, THRESHOLD in signature.jumps)


def find_signature(instance: "Instance") -> Signature:
    signature, trial = Signature(), run_trial(instance)
    if trial.is_random and instance.is_checked:
        switch_off_dropout()
        del trial
        signature.dropped_dropout, trial = True, run_trial(instance)
        if trial.is_random:
            raise Unsupported("its reference draws random numbers, so no result can be checked")
    for result in trial.results:
        if not isinstance(result, torch.Tensor):
            raise Unsupported(f"its reference returns a {type(result).__name__}, and not only tensors")
        if result.device.type != instance.device.type:
            raise Unsupported(f"it is given tensors on {instance.device}, and returns one on {result.device}")
    trial.counter.finish(trial.results)
    signature.carries_scratch = scratch_is_state(instance, trial)
    names = {**declare_inputs(instance, trial, signature), **declare_held(instance, trial, signature)}
    declare_outputs(instance, trial, signature, names)
    declare_work(instance, trial, signature, names)
    return signature
