"""The tensors that a function or a module holds, and the same function on other tensors in their place."""

import dis
import functools
from collections.abc import Callable, Iterator, Mapping
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from .._sources import is_installed
from .memory import in_mode_of

Tensors = dict[str, torch.Tensor]
Function = Callable[..., Any]
Transform = Callable[[Function], Function]

# A longer container is data, such as a vocabulary, and no place for weights.
MAX_CONTAINER_LENGTH = 10_000
REGISTRIES = ("_parameters", "_buffers", "_modules")


def unchanged(function: Function) -> Function:
    return function


@functools.lru_cache(maxsize=1024)
def names_used_by(code: CodeType) -> tuple[list[str], list[str]]:
    """Its globals, and all its names, which include the attributes that it reads."""
    used_globals = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_globals, inner_names = names_used_by(constant)
            used_globals, names = used_globals + inner_globals, names + inner_names
    return used_globals, names


def is_filled(cell: CellType) -> bool:
    return cell != CellType()


def parts_of_function(function: FunctionType) -> Iterator[tuple[str, Any]]:
    if hasattr(function, "__wrapped__"):
        yield "", function.__wrapped__
    code = function.__code__
    if is_installed(code.co_filename):
        return
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        if is_filled(cell):
            yield name, cell.cell_contents
    defaults = function.__defaults__ or ()
    yield from zip(code.co_varnames[code.co_argcount - len(defaults) :], defaults, strict=False)
    yield from (function.__kwdefaults__ or {}).items()
    used_globals, names = names_used_by(code)
    for name in used_globals:
        value = function.__globals__.get(name)
        if not isinstance(value, ModuleType):
            yield name, value
        elif not is_installed(vars(value).get("__file__") or "<built in>"):
            yield from ((f"{name}.{one}", vars(value)[one]) for one in names if one in vars(value))


def parts_of(value: Any) -> Iterator[tuple[str, Any]]:
    """What a call of `value` can reach through it. A part with no name of its own has an empty one."""
    if isinstance(value, list | tuple | dict):
        if len(value) <= MAX_CONTAINER_LENGTH:
            yield from (
                (str(key), item)
                for key, item in (value.items() if isinstance(value, dict) else enumerate(value))
            )
    elif isinstance(value, FunctionType):
        yield from parts_of_function(value)
    elif isinstance(value, MethodType):
        yield from (("", value.__self__), ("", value.__func__))
    elif isinstance(value, functools.partial):
        yield from (("", value.func), ("argument", value.args), *value.keywords.items())
    elif isinstance(value, torch.jit.ScriptModule):
        yield from (*value.named_parameters(), *value.named_buffers())
    elif isinstance(value, type):
        members = (getattr(one, "__func__", one) for base in value.__mro__ for one in vars(base).values())
        yield from (
            ("", one) for one in members if isinstance(one, FunctionType) and one.__name__ != "__init__"
        )
    elif not isinstance(value, ModuleType) and isinstance(getattr(value, "__dict__", None), dict):
        is_library = type(value).__module__.partition(".")[0] in ("torch", "triton", "logging", "kbench")
        if isinstance(value, torch.nn.Module) or not is_library:
            attributes = sorted(vars(value).items(), key=lambda item: item[0] not in REGISTRIES)
            yield from (
                ("" if name in (*REGISTRIES, "_orig_mod") else name, item) for name, item in attributes
            )
        if not is_library:
            yield "", type(value)


def find_tensors(function: Function, device: torch.device) -> Tensors:
    """Each once, in a module under the name that PyTorch gives it."""
    found: Tensors = {}
    seen: dict[int, Any] = {}
    pending: list[tuple[str, Any]] = [("", function)]
    while pending:
        path, value = pending.pop()
        if value is None or isinstance(value, str | int | float) or id(value) in seen:
            continue
        seen[id(value)] = value
        if not isinstance(value, torch.Tensor):
            pending += reversed(
                [(".".join(filter(None, (path, name))), part) for name, part in parts_of(value)]
            )
        elif is_plain(value) and value.numel() > 0 and value.device.type == device.type:
            found[path if path not in found else f"{path}_{len(found)}"] = value
    return found


def is_plain(tensor: Any) -> bool:
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided


def with_modules_converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A module's own lambda, which names its layers, must run those of the clone."""
    if (
        not isinstance(value, FunctionType)
        or not value.__closure__
        or is_installed(value.__code__.co_filename)
    ):
        return value
    cells = tuple(
        CellType(convert(cell.cell_contents))
        if is_filled(cell) and isinstance(cell.cell_contents, torch.nn.Module)
        else cell
        for cell in value.__closure__
    )
    twin = FunctionType(value.__code__, value.__globals__, value.__name__, value.__defaults__, cells)
    twin.__kwdefaults__ = value.__kwdefaults__
    vars(twin).update(vars(value))
    return twin


def clone_modules(root: Any, replacements: Mapping[int, torch.Tensor]) -> Any:
    """Shares all else with `root`. copy.deepcopy would fail on one that holds a compiled extension."""
    done: dict[int, Any] = {}

    def clone(module: torch.nn.Module) -> torch.nn.Module:
        twin = done[id(module)] = object.__new__(type(module))
        vars(twin).update(
            {name: with_modules_converted(convert(value), convert) for name, value in vars(module).items()}
        )
        vars(twin).update({name: dict(vars(twin)[name]) for name in REGISTRIES})
        return twin

    def convert(value: Any) -> Any:
        if id(value) in done:
            return done[id(value)]
        if id(value) in replacements:
            tensor = replacements[id(value)]
            is_parameter = isinstance(value, torch.nn.Parameter)
            return done.setdefault(id(value), torch.nn.Parameter(tensor, False) if is_parameter else tensor)
        # One that is compiled or scripted is tied to its own tensors.
        if isinstance(value, torch.nn.Module):
            return (
                value
                if hasattr(value, "_orig_mod") or isinstance(value, torch.jit.ScriptModule)
                else clone(value)
            )
        if isinstance(value, MethodType) and isinstance(value.__self__, torch.nn.Module):
            return MethodType(value.__func__, convert(value.__self__))
        if type(value) in (list, tuple, dict) and len(value) <= MAX_CONTAINER_LENGTH:
            done[id(value)] = value  # it may hold itself
            items = list(value.values() if isinstance(value, dict) else value)
            converted = [convert(item) for item in items]
            if any(new is not old for new, old in zip(converted, items, strict=True)):
                done[id(value)] = type(value)(
                    zip(value, converted, strict=True) if isinstance(value, dict) else converted
                )
            return done[id(value)]
        return value

    return convert(root)


class Swapping:
    """For the tensors that no clone can replace, as in a closure: they hold other memory during each call."""

    def __init__(self, function: Function, pairs: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
        self.function = function
        self.swaps = [(held, in_mode_of(held, held.data), in_mode_of(held, other)) for held, other in pairs]
        self.others = {id(held): other for held, other in pairs}

    def _unswapped(self, tensor: torch.Tensor) -> torch.Tensor:
        return self.others.get(id(tensor), tensor)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            for held, _, other in self.swaps:
                held.data = other
            result = self.function(*arguments, **keywords)
        finally:
            for held, own, _ in self.swaps:
                held.data = own
        if isinstance(result, torch.Tensor):
            return self._unswapped(result)
        return tree_map_only(torch.Tensor, self._unswapped, result)


def on_tensors(
    function: Function,
    replacements: Mapping[int, torch.Tensor],
    device: torch.device,
    transform: Transform = unchanged,
) -> Function:
    """`replacements` is by the id of a held tensor. `transform` is for torch.compile and autograd."""
    twin = clone_modules(function, replacements)
    remaining = find_tensors(twin, device).values() if replacements else ()
    pairs = [(held, replacements[id(held)]) for held in remaining if id(held) in replacements]
    return Swapping(transform(twin), pairs) if pairs else transform(twin)
