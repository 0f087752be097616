"""Each form of Python implementation, as a way to turn one copy's tensors into a call."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import torch

from .._library import Json
from .._problems.instance import Instance
from .._problems.model import ModelInstance
from .._sources import run_module
from ..errors import Unsupported, UsageError, WrongResult
from .derived_weights import derived_weights
from .held import Held
from .holdings import Function, Tensors, Transform, unchanged
from .matching import kinds_of, kinds_of_plain_state, match_tensors


@dataclass
class Bound:
    call: Callable[[], Any]
    # What it returned, by the tensors that it stands for. None for a call that writes its outputs.
    name_results: Callable[[Any], dict[str, Any]] | None


@dataclass
class Binder:
    held: Held
    # From the function as it is for one copy, and that copy's tensors.
    bind: Callable[[Function, Tensors], Bound]
    may_record_backward: bool = False


@dataclass
class Row:
    """What an implementation may know before it has tensors."""

    dims: Json
    roles: dict[str, str]
    precision: str
    settings: Json
    instance: Instance | None
    device: torch.device
    l2_bytes: int

    def named(self, role: str) -> list[str]:
        return [name for name, own in self.roles.items() if own == role]

    def holding(self, function: Function) -> Held:
        return Held(function, self.device, self.l2_bytes)


def arguments_for(function: Callable[..., Any], offered: Mapping[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
        return dict(offered)
    arguments = {}
    for parameter in parameters:
        # A flag such as `bias` that is off must not take the place of the tensor that it leaves out.
        if parameter.name in offered and not (parameter.default is None and offered[parameter.name] is False):
            arguments[parameter.name] = offered[parameter.name]
        elif parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL:
            raise UsageError(
                f"its parameter {parameter.name} has no default, and is none of {', '.join(offered)}"
            )
    return arguments


def in_order(names: list[str], least: int, leaves: list[Any]) -> dict[str, Any]:
    if not least <= len(leaves) <= len(names):
        raise WrongResult(
            f"returned {len(leaves)} tensors, and must return {', '.join(names[:least] or names)}"
        )
    return dict(zip(names, leaves, strict=False))


def require_forward(row: Row) -> None:
    if row.instance and row.instance.forward is not row.instance:
        raise Unsupported("a backward pass needs a solution with the reference's own arguments and results")


def by_name(module: ModuleType, function: Function, row: Row) -> Binder:
    require_forward(row)
    outputs = row.named("output")

    def name_results(result: Any) -> dict[str, Any]:
        if isinstance(result, Mapping):
            return dict(result)
        leaves = [] if result is None else list(result) if isinstance(result, tuple | list) else [result]
        return in_order(outputs + row.named("state"), len(outputs), leaves)

    def bind(called: Function, tensors: Tensors) -> Bound:
        offered = {**row.dims, "precision": row.precision}
        offered.update((name.replace(".", "_"), tensor) for name, tensor in tensors.items())
        if hasattr(module, "prepare"):
            offered["prepared"] = module.prepare(**arguments_for(module.prepare, offered))
        arguments = arguments_for(function, offered)
        writes = any(name in inspect.signature(function).parameters for name in outputs)
        return Bound(partial(called, **arguments), None if writes else name_results)

    return Binder(row.holding(function), bind)


def like_reference(
    function: Function, instance: Instance, row: Row, optimise: Transform = unchanged
) -> Binder:
    """It takes the reference's arguments, returns what that does, and may hold its weights."""
    names = instance.signature.returned
    held = row.holding(function)
    declared = instance.signature.held_names
    held.state = [name for name in row.named("state") if name in declared.values()]
    kinds = {**kinds_of(function), **kinds_of(instance.function)}
    state = {name: one for name, one in instance.held.items() if declared.get(name) in held.state}
    plain_state = {name: one for name, one in state.items() if id(one) not in kinds}
    kinds = {**kinds_of_plain_state(held.tensors, plain_state), **kinds}
    matched = match_tensors(held.tensors, instance.held, kinds)
    if isinstance(instance.forward, ModelInstance) and function is not instance.function:
        for name in derived_weights(function, held.tensors, matched, instance.forward):
            del matched[name]
    held.matched = {own: declared[theirs] for own, theirs in matched.items() if theirs in declared}
    held.strangers = [name for name, one in held.tensors.items() if name not in matched and id(one) in kinds]
    held.missing = [
        name for name in declared if name not in matched.values() and id(instance.held[name]) in kinds
    ]
    held.transform = instance.calling({theirs: own for own, theirs in matched.items()}, optimise)
    if isinstance(instance.forward, ModelInstance):  # so that views of them follow
        for own, theirs in matched.items():
            if held.tensors[own] is not instance.held[theirs]:
                held.tensors[own].copy_(instance.held[theirs])

    def bind(called: Function, tensors: Tensors) -> Bound:
        call = partial(called, *instance.arguments(tensors))
        return Bound(call, lambda result: in_order(names, len(names), instance.leaves(result)))

    asks = instance.is_checked and instance.differentiable_inputs() and not torch.is_inference_mode_enabled()
    return Binder(held, bind, bool(asks))


def solution_binder(function: Function, solution: Json, row: Row) -> Binder:
    instance = row.instance
    if instance is None:
        raise UsageError("a solution needs its definition, by --problem")
    if not solution["spec"].get("destination_passing_style", True):
        return like_reference(function, instance, row)
    require_forward(row)
    outputs = row.named("output")

    def bind(called: Function, tensors: Tensors) -> Bound:
        return Bound(partial(called, *instance.arguments(tensors), *map(tensors.get, outputs)), None)

    return Binder(row.holding(function), bind)


def framework_binder(spec: Json, row: Row, optimise: Transform) -> Binder:
    if row.instance:
        return like_reference(row.instance.function, row.instance, row, optimise)
    module = run_module(spec["text"], spec["path"])
    binder = by_name(module, module.run, row)
    if part := getattr(module, "COMPILED_PART", None):
        setattr(module, part, optimise(getattr(module, part)))
    else:
        binder.held.transform = optimise
    return binder


def require_support(code: Any, row: Row) -> None:
    supports = getattr(code, "supports", None)
    answer = (
        supports(**arguments_for(supports, {**row.dims, "precision": row.precision})) if supports else None
    )
    if answer is False or (isinstance(answer, str) and answer):
        raise Unsupported(answer or "its supports() refuses this shape")


def is_model_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, torch.nn.Module)


def artifact_binder(spec: Json, code: Any, row: Row) -> Binder:
    if spec["form"] == "solution":
        return solution_binder(code, spec["solution"], row)
    if not hasattr(code, spec["function"]):
        raise UsageError(f"it has no function {spec['function']}")
    function = getattr(code, spec["function"])
    if not is_model_class(function):
        return by_name(code, function, row)
    if not (row.instance and isinstance(row.instance.forward, ModelInstance)):
        raise UsageError(f"{function.__name__} needs a --problem with a Model")
    return like_reference(row.instance.forward.construct(function), row.instance, row)
