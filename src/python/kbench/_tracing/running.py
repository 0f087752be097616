"""Runs a model so that each of its operations is seen, and leaves it and its arguments as they were."""

import contextlib
import copy
import re
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from .._hosting.compiler import running_eagerly
from .._hosting.eager_mode import EagerMode
from .._hosting.holdings import Function
from .._hosting.memory import duplicate, values_restored
from .._problems.live import choose_device
from .._problems.seeds import generators_restored
from .._problems.work import tensors_in
from ..errors import UsageError
from .results import Layout


def layout_of(tensor: torch.Tensor) -> Layout:
    return Layout(str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape), tuple(tensor.stride()))


@dataclass(eq=False)
class ModuleCall:
    path: str  # with * for each number, as in layers.*.mlp
    kind: str  # its class
    parent: "ModuleCall | None"
    inputs: list[Layout] = field(default_factory=list)
    has_children: bool = False

    @property
    def short_name(self) -> str:
        return next((part for part in reversed(self.path.split(".")) if part.strip("*")), self.kind)

    def lineage(self) -> list["ModuleCall"]:
        return [self, *(self.parent.lineage() if self.parent else [])]


class Observer(EagerMode):
    """Subclasses define `observe`, which must call the operator."""

    def __init__(self) -> None:
        super().__init__()
        self.call = ModuleCall("", "", None)
        self.calls: list[ModuleCall] = []

    def observe(self, function: Any, args: Any, kwargs: Any) -> Any:
        raise NotImplementedError

    def mark(self, call: ModuleCall | None) -> None:
        """Says whose kernels follow. None is for kbench's own."""

    def move_to(self, call: ModuleCall) -> None:
        self.call = call
        self.mark(call)

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.namespace in ("profiler", "prim"):
            return function(*args, **(kwargs or {}))
        return self.observe(function, args, kwargs or {})


class CopyingTensors(TorchFunctionMode):
    """copy.deepcopy refuses a tensor that autograd has computed, such as those of a KV cache."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return duplicate(args[0])
        return function(*args, **(kwargs or {}))


class ModuleFollower:
    """Tells an observer which module is running, and restores the modules' buffers when it is closed."""

    def __init__(self, paths: dict[int, str], observer: Observer) -> None:
        self.paths = paths
        self.observer = observer
        self.saved: set[int] = set()
        self.undo = contextlib.ExitStack()

    def close(self) -> None:
        self.undo.close()

    def _is_followed(self, module: torch.nn.Module) -> bool:
        """One that the model calls but does not own counts as part of its caller."""
        return id(module) in self.paths or not self.paths

    def enter(self, module: torch.nn.Module, _: Any) -> None:
        observer = self.observer
        if id(module) not in self.saved:
            self.saved.add(id(module))
            observer.mark(None)
            with _disable_current_modes():
                self.undo.enter_context(
                    values_restored(one for one in tensors_in(list(module.buffers(False))) if one.numel())
                )
            observer.mark(observer.call)
        if self._is_followed(module):
            kind = type(module).__name__
            observer.call.has_children = True
            observer.calls.append(ModuleCall(self.paths.get(id(module), kind), kind, observer.call))
            observer.move_to(observer.calls[-1])

    def leave(self, module: torch.nn.Module, *arguments_and_result: Any) -> None:
        call = self.observer.call
        if self._is_followed(module) and call.parent:
            call.inputs = [layout_of(one) for one in tensors_in(arguments_and_result[:-1])]
            self.observer.move_to(call.parent)


class Subject:
    """A model with its arguments."""

    def __init__(self, model: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not callable(model):
            raise UsageError(f"a {type(model).__name__} is no model: the model comes before its arguments")
        self.model, self.args, self.kwargs = model, args, kwargs
        self.device = choose_device(model, tensors_in((args, kwargs)))
        owner = getattr(model, "__self__", model)  # as of model.generate
        modules = dict(owner.named_modules()) if isinstance(owner, torch.nn.Module) else {}
        self.paths = {
            id(module): re.sub(r"(?<![^.])\d+(?![^.])", "*", path) for path, module in modules.items()
        }
        self.shared = {
            id(one): one for module in modules.values() for one in (module, *module.parameters(False))
        }

    def _copied_arguments(self) -> Any:
        try:
            with CopyingTensors():
                return copy.deepcopy((self.args, self.kwargs), dict(self.shared))
        except TypeError as error:
            raise UsageError(
                f"the model runs several times, each on a copy of its arguments: {error}"
            ) from None

    def run(self, observer: Observer) -> Any:
        """Returns the result, with the arguments that it has updated."""
        args, kwargs = self._copied_arguments()
        observer.call.kind = getattr(self.model, "__name__", type(self.model).__name__)
        with (
            torch.no_grad(),
            torch.cuda.device(self.device) if self.device.type == "cuda" else contextlib.nullcontext(),
            generators_restored(self.device),
            running_eagerly(),
            contextlib.closing(ModuleFollower(self.paths, observer)) as modules,
            register_module_forward_pre_hook(modules.enter),
            register_module_forward_hook(modules.leave, with_kwargs=True, always_call=True),
            # Below autograd, linear and attention arrive whole, and not as their parts.
            torch._C._AutoDispatchBelowAutograd(),
            observer,
        ):
            observer.mark(observer.call)
            result = self.model(*args, **kwargs)
            observer.mark(None)
        return result, args, kwargs
