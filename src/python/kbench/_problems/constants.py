"""Noise on the parameters that start as constants, since a gain of 1 or a bias of 0 proves nothing.

It goes in while a model is built, so that the weights that a solution derives from its parameters follow.
"""

import contextlib
import zlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.modules import module as modules

from .._hosting.eager_mode import EagerMode
from .work import address_of

NOISE = 0.25
# Of the buffers, only these are learnt. Others are masks, counters and caches.
STATISTICS = ("running_mean", "running_var")

Key = tuple[str, int, float]  # the kind of tensor, its elements and their value


def constant_of(tensor: torch.Tensor) -> float | None:
    if not tensor.is_floating_point() or tensor.itemsize < 2 or tensor.numel() == 0 or tensor.is_meta:
        return None
    first = float(tensor[(0,) * tensor.dim()])
    is_constant = abs(first) < float("inf") and float(tensor[(-1,) * tensor.dim()]) == first
    return first if is_constant and bool((tensor == first).all()) else None


def with_noise(tensor: torch.Tensor, constant: float, seed: int) -> torch.Tensor:
    """The same for equal constants of as many elements. It keeps their sign."""
    key = zlib.crc32(repr((tensor.numel(), f"{constant:.2g}", seed)).encode())
    noise = torch.rand(
        tensor.shape, generator=torch.Generator().manual_seed(key), device="cpu", dtype=torch.float32
    )
    # Never near 0, which would leave a single element as it was.
    noise = NOISE * torch.where(noise < 0.5, noise - 1, noise)
    return (constant + (abs(constant) or 1) * noise).to(tensor.device, tensor.dtype)


class Fills(EagerMode):
    def __init__(self, owner: "ConstantNoise") -> None:
        super().__init__()
        self.owner = owner

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        name = function._overloadpacket.__name__
        if "empty" in name:
            self.owner.unwritten[address_of(result)] = result
        elif name.endswith("_") and args and isinstance(args[0], torch.Tensor):
            self.owner.unwritten.pop(address_of(args[0]), None)
        if name in ("fill_", "zero_"):
            kind, whole = self.owner.registered.get(address_of(result), ("", None))
            if whole is not None and whole.numel() == result.numel():
                self.owner.add_noise(kind, result)
        return result


class ConstantNoise:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.references: set[Key] = set()
        self.is_reference = True
        self.registered: dict[int, tuple[str, torch.Tensor]] = {}
        self.unwritten: dict[int, torch.Tensor] = {}  # fresh memory often looks like zeros

    def add_noise(self, kind: str, tensor: torch.Tensor) -> None:
        if (constant := constant_of(tensor)) is None:
            return
        key = (kind, tensor.numel(), constant)
        if self.is_reference:
            self.references.add(key)
        # A solution's own constants, such as a zero bias that its kernel needs, must stay.
        if key in self.references:
            tensor.data.copy_(with_noise(tensor, constant, self.seed))

    def _register(self, kind: str, tensor: torch.Tensor | None) -> None:
        if tensor is None or torch.nn.parameter.is_lazy(tensor) or address_of(tensor) in self.registered:
            return
        self.registered[address_of(tensor)] = (kind, tensor)
        if address_of(tensor) not in self.unwritten:
            self.add_noise(kind, tensor)

    def _register_buffer(self, _: Any, name: str, tensor: torch.Tensor | None) -> None:
        if name in STATISTICS or not self.is_reference:
            self._register("buffer", tensor)

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """The reference is built first."""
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
        self.registered.clear()
        self.unwritten.clear()
        self.is_reference = False
