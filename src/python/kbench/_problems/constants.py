"""Noise on the parameters that start as constants or as norms, since a gain with no effect proves nothing.

It goes in while a model is built, so that the weights that a solution derives from its parameters follow.
"""

import contextlib
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.modules import module as modules

from .._hosting.eager_mode import EagerMode
from .._hosting.matching import common_names
from .dependent_parameters import is_norm_of_any
from .layouts import is_real
from .work import address_of

NOISE = 0.25
# A gain that starts under this, as a layer scale does, would hide its whole branch.
LEAST_GAIN = 0.05

Key = tuple[str, int, float]  # the kind of tensor, its elements and their value


def constant_of(tensor: torch.Tensor) -> float | None:
    if not is_real(tensor) or tensor.numel() == 0 or tensor.is_meta:
        return None
    first = float(tensor[(0,) * tensor.dim()])
    is_constant = abs(first) < float("inf") and float(tensor[(-1,) * tensor.dim()]) == first
    return first if is_constant and bool((tensor == first).all()) else None


def is_identity(tensor: torch.Tensor) -> bool:
    if not is_real(tensor) or tensor.dim() != 2 or tensor.is_meta:
        return False
    return bool((tensor.diagonal() == 1).all()) and int(tensor.count_nonzero()) == min(tensor.shape) > 1


def starting_value(parameter: torch.Tensor) -> float | None:
    """Of one that would hide a fault: a constant, or the identity matrix."""
    return 1.0 if is_identity(parameter) else constant_of(parameter)


def is_learnt_buffer(module: torch.nn.Module, name: str) -> bool:
    """A norm's statistics are, and a frozen norm's gain and bias. Others are masks, counters and caches."""
    is_of_frozen_norm = name in ("weight", "bias") and "BatchNorm" in type(module).__name__
    return is_of_frozen_norm or name in ("running_mean", "running_var")


def noise_for(tensor: torch.Tensor, *key: Any) -> torch.Tensor:
    seed = zlib.crc32(repr((tensor.numel(), *key)).encode())
    noise = torch.rand(
        tensor.shape, generator=torch.Generator().manual_seed(seed), device="cpu", dtype=torch.float32
    )
    # Never near 0, which would leave a single element as it was.
    return NOISE * torch.where(noise < 0.5, noise - 1, noise).to(tensor.device)


def with_relative_noise(tensor: torch.Tensor, seed: int, name: str) -> torch.Tensor:
    return (tensor * (1 + noise_for(tensor, seed, name))).to(tensor.dtype)


def with_noise(tensor: torch.Tensor, constant: float, seed: int, name: str) -> torch.Tensor:
    """The same for equal constants of as many elements and one `name`. It keeps their sign."""
    noise = noise_for(tensor, f"{constant:.2g}", seed, name)
    if 0 < abs(constant) < LEAST_GAIN and tensor.numel() > 1:  # a single one may be an epsilon
        return noise.copysign(constant).to(tensor.dtype)
    return (tensor + (abs(constant) or 1) * noise).to(tensor.dtype)


class Fills(EagerMode):
    def __init__(self, build: "Build") -> None:
        super().__init__()
        self.build = build

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        name = function._overloadpacket.__name__
        if "empty" in name:
            self.build.unwritten[address_of(result)] = result
        elif name.endswith("_") and args and isinstance(args[0], torch.Tensor):
            self.build.unwritten.pop(address_of(args[0]), None)
        if name in ("fill_", "zero_", "eye"):
            kind, whole = self.build.registered.get(address_of(result), ("", None))
            if whole is not None and whole.numel() == result.numel():
                self.build.add_noise(kind, whole)
        return result


class Build:
    """One run of a model's constructor. A tensor has no name until that ends, so it goes by its place."""

    def __init__(self, seed: int, names: dict[int, str], references: set[Key] | None) -> None:
        """The tensors with `names` get noise of their own. `references` is None for the reference."""
        self.seed = seed
        self.names = names
        self.references = references
        self.registered: dict[int, tuple[str, torch.Tensor]] = {}
        self.unwritten: dict[int, torch.Tensor] = {}  # fresh memory often looks like zeros
        self.places: dict[int, int] = {}  # by id, in the order of registration
        self.constants: dict[int, Key] = {}  # by id, the last that each was set to
        self.keys: set[Key] = set()

    def add_noise(self, kind: str, tensor: torch.Tensor) -> None:
        if (constant := starting_value(tensor) if kind == "parameter" else constant_of(tensor)) is None:
            return
        key = (kind, tensor.numel(), constant)
        # A solution's own constants, such as a zero bias that its kernel needs, must stay.
        if self.references is None or key in self.references:
            self.keys.add(key)
            self.constants[id(tensor)] = key
            name = self.names.get(self.places[id(tensor)], "")
            tensor.data.copy_(with_noise(tensor.data, constant, self.seed, name))

    def _add_noise_to_norm(self, gain: torch.Tensor) -> None:
        key = ("norm", gain.numel(), 0.0)
        written = (one for address, (_, one) in self.registered.items() if address not in self.unwritten)
        if (self.references is None or key in self.references) and is_norm_of_any(gain, written):
            self.keys.add(key)
            gain.data.copy_(with_relative_noise(gain.data, self.seed, ""))

    def _register(self, kind: str, tensor: torch.Tensor | None) -> None:
        if tensor is None or torch.nn.parameter.is_lazy(tensor) or address_of(tensor) in self.registered:
            return
        self.registered[address_of(tensor)] = (kind, tensor)
        self.places.setdefault(id(tensor), len(self.places))
        if address_of(tensor) not in self.unwritten:
            self._add_noise_to_norm(tensor)
            self.add_noise(kind, tensor)

    def _register_buffer(self, module: torch.nn.Module, name: str, tensor: torch.Tensor | None) -> None:
        if is_learnt_buffer(module, name) or self.references is not None:
            self._register("buffer", tensor)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with (
            modules.register_module_parameter_registration_hook(
                lambda _, __, one: self._register("parameter", one)
            ),
            modules.register_module_buffer_registration_hook(self._register_buffer),
            Fills(self),
        ):
            yield
        for kind, tensor in self.registered.values():
            if tensor.numel() > 1:  # one that was assigned whole, through .data
                self.add_noise(kind, tensor)


class ConstantNoise:
    """Equal constants, such as the gains of two norms, get different noise, so that a mix-up shows.

    Only a name tells which of a solution's is which. Those that a solution names otherwise share one noise.
    """

    def __init__(self, seed: int, build: Callable[[Any], torch.nn.Module]) -> None:
        self.seed = seed
        self.build_plainly = build
        self.reference_class: Any = None
        self.references: set[Key] = set()
        self.places: dict[Any, dict[str, int]] = {}  # of the constants of each class, by name
        self.distinct: set[str] = set()

    def _build(self, model_class: Any, is_reference: bool) -> tuple[torch.nn.Module, dict[str, Key]]:
        places = self.places.get(model_class, {})
        names = {place: name for name, place in places.items() if name in self.distinct}
        build = Build(self.seed, names, None if is_reference else self.references)
        with build.running():
            model = self.build_plainly(model_class)
        self.references |= build.keys
        tensors = (*model.named_parameters(), *model.named_buffers())
        constants = {name: id(one) for name, one in tensors if id(one) in build.constants}
        self.places[model_class] = {name: build.places[one] for name, one in constants.items()}
        return model, {name: build.constants[one] for name, one in constants.items()}

    def reference(self, model_class: Any) -> torch.nn.Module:
        """It is built before any solution."""
        model, constants = self._build(model_class, True)
        if self.reference_class is not None:
            return model
        self.reference_class = model_class
        counts = Counter(key[1:] for key in constants.values())
        self.distinct = {name for name, key in constants.items() if counts[key[1:]] > 1}
        return self.reference(model_class) if self.distinct else model

    def changes_for(self, solution_class: Any) -> bool:
        """Learns its names, before any solution is built to run. If so, the reference must be built again."""
        if not self.distinct or solution_class in self.places:
            return False
        self._build(solution_class, False)
        lacking = self.distinct - common_names(self.places[solution_class], self.places[self.reference_class])
        self.distinct -= lacking
        return bool(lacking)

    def solution(self, model_class: Any) -> torch.nn.Module:
        return self._build(model_class, False)[0]
