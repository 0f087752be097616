"""Each form of Python implementation, as a way to turn one copy's tensors into a call."""

import importlib
import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from . import tf32
from .errors import CheckFailure, Unsupported, UsageError
from .model_problem import ModelInstance
from .modules import Tensors, match_weights, with_tensors
from .problem import Instance, Json
from .solutions import load_solution
from .sources import run_module


@dataclass
class Bound:
    call: Callable[[], Any]
    # What it returned, by the tensors that it stands for. None for a call that writes its outputs.
    name_results: Callable[[Any], dict[str, Any]] | None


Binder = Callable[[Tensors], Bound]


@dataclass
class Row:
    """What an implementation may know before it has tensors."""

    dims: Json
    roles: dict[str, str]
    precision: str
    settings: Json
    instance: Instance | None

    def named(self, role: str) -> list[str]:
        return [name for name, own in self.roles.items() if own == role]

    def starting_tf32(self) -> tf32.Tf32:
        if self.instance:
            return self.instance.tf32
        return tf32.for_precision("tf32" if self.dims.get("dtype") == "tf32" else self.precision)


def compiled(function: Any, settings: Json) -> Any:
    """PyTorch's own CUDA graphs stay off: they cannot nest in the graph timer's, which does their job."""
    autotunes = settings.get("compile_mode", "").startswith("max-autotune")
    torch._dynamo.config.recompile_limit = 64
    return torch.compile(function, dynamic=False, mode="max-autotune-no-cudagraphs" if autotunes else None)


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
        raise CheckFailure(
            f"returned {len(leaves)} tensors, and must return {', '.join(names[:least] or names)}"
        )
    return dict(zip(names, leaves, strict=False))


def by_name(module: ModuleType, function: Callable[..., Any], row: Row, called: Any = None) -> Binder:
    """`called` takes the place of `function`, whose parameters it has."""
    outputs = row.named("output")

    def name_results(result: Any) -> dict[str, Any]:
        if isinstance(result, Mapping):
            return dict(result)
        leaves = [] if result is None else list(result) if isinstance(result, tuple | list) else [result]
        return in_order(outputs + row.named("state"), len(outputs), leaves)

    def bind(tensors: Tensors) -> Bound:
        offered = {**row.dims, "precision": row.precision}
        offered.update((name.replace(".", "_"), tensor) for name, tensor in tensors.items())
        if hasattr(module, "prepare"):
            offered["prepared"] = module.prepare(**arguments_for(module.prepare, offered))
        arguments = arguments_for(function, offered)
        writes = any(name in inspect.signature(function).parameters for name in outputs)
        return Bound(partial(called or function, **arguments), None if writes else name_results)

    return bind


def like_reference(instance: Instance, function_on: Callable[[Tensors], Any]) -> Binder:
    names = instance.signature.returned

    def bind(tensors: Tensors) -> Bound:
        call = partial(function_on(tensors), *instance.arguments(tensors))
        return Bound(call, lambda result: in_order(names, len(names), instance.leaves(result)))

    return bind


def model_binder(model_class: Any, instance: Instance | None) -> Binder:
    if not isinstance(instance, ModelInstance):
        raise UsageError(f"{model_class.__name__} needs a --problem with a Model")
    model = instance.construct(model_class)

    def on_weights(tensors: Tensors) -> torch.nn.Module:
        matched = match_weights(model, instance.own_weights(tensors))
        return with_tensors(model, lambda own: matched.get(id(own), own))

    return like_reference(instance, on_weights)


def solution_binder(function: Callable[..., Any], solution: Json, row: Row) -> Binder:
    instance = row.instance
    if instance is None:
        raise UsageError("a solution needs its definition, by --problem")
    if not solution["spec"].get("destination_passing_style", True):
        return like_reference(instance, lambda _: function)
    outputs = row.named("output")
    return lambda tensors: Bound(
        partial(function, *instance.arguments(tensors), *map(tensors.get, outputs)), None
    )


def framework_binder(spec: Json, row: Row) -> Binder:
    def optimise(function: Any) -> Any:
        return compiled(function, row.settings) if spec["compiles"] else function

    if instance := row.instance:
        return like_reference(instance, lambda tensors: optimise(instance.reference(tensors)))
    module = run_module(spec["text"], spec["path"])
    if part := getattr(module, "COMPILED_PART", None):
        setattr(module, part, optimise(getattr(module, part)))
        return by_name(module, module.run, row)
    return by_name(module, module.run, row, optimise(module.run))


@dataclass
class Loaded:
    """A user's code, and the TF32 switches as importing it left them."""

    code: Any
    tf32: tf32.Tf32


_loaded: dict[str, Loaded] = {}


def load(spec: Json, row: Row) -> Loaded:
    sizes = row.instance.changed_sizes if isinstance(row.instance, ModelInstance) else {}
    key = json.dumps([spec, sizes, row.starting_tf32()])
    if key not in _loaded:
        row.starting_tf32().apply()
        if spec["form"] == "solution":
            code: Any = load_solution(spec["solution"], Path(spec["cache"]))
        elif spec["form"] == "module":
            code = importlib.import_module(spec["module"])
        else:
            code = run_module(spec["text"], spec["path"], sizes)
        _loaded[key] = Loaded(code, tf32.Tf32.current())
    _loaded[key].tf32.apply()
    return _loaded[key]


def require_support(spec: Json, row: Row) -> None:
    if spec["form"] == "framework":
        return
    supports = getattr(load(spec, row).code, "supports", None)
    answer = (
        supports(**arguments_for(supports, {**row.dims, "precision": row.precision})) if supports else None
    )
    if answer is False or (isinstance(answer, str) and answer):
        raise Unsupported(answer or "its supports() refuses this shape")


def make_binder(spec: Json, row: Row) -> Binder:
    """Leaves in force the TF32 switches that the implementation starts with."""
    if spec["form"] == "framework":
        row.starting_tf32().apply()
        return framework_binder(spec, row)
    code = load(spec, row).code
    if spec["form"] == "solution":
        return solution_binder(code, spec["solution"], row)
    if not hasattr(code, spec["function"]):
        raise UsageError(f"it has no function {spec['function']}")
    function = getattr(code, spec["function"])
    if isinstance(function, type) and issubclass(function, torch.nn.Module):
        return model_binder(function, row.instance)
    return by_name(code, function, row)
