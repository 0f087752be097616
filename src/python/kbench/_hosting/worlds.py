"""Each side of a row keeps its own world: its switches, what it has patched, and the modules of its folder.

The sides share a process, since they share tensors. So their worlds are swapped round their calls.
"""

import operator
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .._sources import is_installed
from ..errors import Unsupported
from .switches import Switches, apply_switches, read_switches, switches_of_this_process

ABSENT = object()
FUNCTIONAL_MODULES = (
    *("torch", "torch._VF", "torch._C._nn", "torch.functional", "torch.linalg", "torch.special", "torch.fft"),
    *("torch.nn", "torch.nn.functional", "torch.nn.init", "math"),
)


class Namespace:
    """A module, a class or a dictionary, and what it held before any side ran."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner
        self.contents: Mapping[Any, Any] = owner if isinstance(owner, dict) else vars(owner)
        self.original = dict(self.contents)

    def changes(self) -> dict[Any, Any]:
        now, original = self.contents, self.original
        if len(now) == len(original) and all(map(operator.is_, now.values(), original.values())):
            return {}
        # What a module gains hides nothing, and is mostly a submodule that was imported late.
        if isinstance(self.owner, ModuleType) and self.owner is not torch._VF:
            original.update({name: value for name, value in now.items() if name not in original})
        names = now.keys() | original.keys()
        return {
            name: now.get(name, ABSENT)
            for name in names
            if now.get(name, ABSENT) is not original.get(name, ABSENT)
        }

    def set(self, name: Any, value: Any) -> None:
        if isinstance(self.owner, type):
            delattr(self.owner, name) if value is ABSENT else setattr(self.owner, name, value)
            return
        contents = self.owner if isinstance(self.owner, dict) else vars(self.owner)
        if value is ABSENT:
            del contents[name]
        else:
            contents[name] = value


@dataclass
class World:
    switches: Switches
    patches: list[tuple[Namespace, Any, Any]] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)  # its own entries of sys.path
    modules: dict[str, ModuleType] = field(default_factory=dict)  # those that it imported from them


def subclasses(root: type) -> Iterator[type]:
    yield root
    direct: list[type] = type.__subclasses__(root)
    for subclass in direct:
        yield from subclasses(subclass)


def shared_namespaces() -> Iterator[Any]:
    """What a reference's result can depend on, and a kernel library is likely to patch."""
    yield from (sys.modules[name] for name in FUNCTIONAL_MODULES if name in sys.modules)
    yield from (torch._VF, torch.Tensor)
    hooks = torch.nn.modules.module
    yield from (hooks._global_forward_hooks, hooks._global_forward_pre_hooks)
    for layer in subclasses(torch.nn.Module):
        module = sys.modules.get(layer.__module__)
        is_torchs = layer.__module__.startswith("torch.")
        if layer.__module__.startswith("torch.nn.modules"):
            yield layer
        elif module and not is_torchs and is_installed(getattr(module, "__file__", None) or ""):
            yield from (layer, module)


def lies_in(module: ModuleType | None, folders: list[str]) -> bool:
    """Of a top-level module or package."""
    attributes = getattr(module, "__dict__", {})
    places = list(attributes.get("__path__") or [attributes.get("__file__") or ""])
    return any(Path(place).parent == Path(folder) for place in places for folder in folders)


def registered_kernels() -> dict[str, str]:
    """The operators that have kernels from Python, each custom one with the file that defines it."""
    replaced = (
        key for key in torch.library._impls if key.startswith("aten/") and key.endswith(("/CPU", "/CUDA"))
    )
    custom = torch._library.custom_ops.OPDEFS
    return {
        **dict.fromkeys(replaced, ""),
        **{
            name: getattr(getattr(one._init_fn, "__code__", None), "co_filename", "")
            for name, one in custom.items()
        },
    }


def require_own_kernels(before: dict[str, str]) -> None:
    """The dispatcher's table is the one thing that cannot be swapped."""
    for name, file in registered_kernels().items():
        if name.startswith("aten/") and name not in before:
            raise Unsupported(
                f"it replaces PyTorch's own kernel for {name}, so the oracle and baseline would run it too: "
                "call that kernel directly"
            )
        if before.get(name, file) != file:
            raise Unsupported(
                f"it defines the operator {name}, and so does {before[name]}, so both would run one kernel: "
                "rename one"
            )


class Worlds:
    def __init__(self, device: torch.device) -> None:
        self.switches = switches_of_this_process(device)
        self.namespaces: dict[int, Namespace] = {}
        self.path = list(sys.path)
        self.shared_modules = set(sys.modules)
        self.outside = self.current = World(read_switches(self.switches))

    def create(self, like: World | None = None, shares_imports: bool = False) -> World:
        """Enters a new world, which starts with the switches and patches of `like`."""
        self.enter(self.outside)
        for owner in shared_namespaces():
            if id(owner) not in self.namespaces:
                self.namespaces[id(owner)] = Namespace(owner)
        start = like or self.outside
        world = World(start.switches, list(start.patches))
        if shares_imports:
            world.folders, world.modules = list(start.folders), dict(start.modules)
        self.enter(world)
        return world

    def enter(self, world: World) -> None:
        if world is self.current:
            return
        self._leave()
        left, self.current = self.current, world
        apply_switches(world.switches, self.switches, left.switches)
        for namespace, name, value in world.patches:
            namespace.set(name, value)
        sys.path += world.folders
        sys.modules.update(world.modules)

    def _leave(self) -> None:
        world = self.current
        if world is self.outside:
            return
        world.switches = read_switches(self.switches)
        world.patches = [
            (namespace, name, value)
            for namespace in self.namespaces.values()
            for name, value in namespace.changes().items()
        ]
        for namespace, name, _ in world.patches:
            namespace.set(name, namespace.original.get(name, ABSENT))
        # A library that is installed is shared, even where it extends the path itself.
        world.folders = [
            str(entry) for entry in sys.path if entry not in self.path and not is_installed(f"{entry}/")
        ]
        if not world.folders:
            return
        own = {name for name in sys.modules if "." not in name and self._is_own(name, world)}
        world.modules = {
            name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in own
        }
        sys.path[:] = [entry for entry in sys.path if str(entry) not in world.folders]

    def _is_own(self, name: str, world: World) -> bool:
        if name in self.shared_modules:
            return False
        if name in world.modules or lies_in(sys.modules[name], world.folders):
            return True
        self.shared_modules.add(name)
        return False
