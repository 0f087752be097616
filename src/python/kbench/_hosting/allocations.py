"""The tensors that a call makes for itself, which the harness poisons, and puts against guard pages."""

from collections.abc import Callable
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .eager_mode import EagerMode
from .memory import span_of, tensor_at

# What a custom kernel's outputs come from. PyTorch's own results are written by PyTorch.
FACTORIES = ("empty", "zeros", "ones", "full", "clone")


def factory_name(function: Any) -> str:
    return function._overloadpacket.__name__.removeprefix("new_")


class PoisonedAllocations(EagerMode):
    """What torch.empty and its kind give is NaN, or -1."""

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        is_new = factory_name(function).startswith("empty") and "out" not in (kwargs or {})
        if is_new and result.layout == torch.strided and not result.is_meta:
            result.untyped_storage().fill_(0xFF)
        return result


class Allocations(EagerMode):
    """`visit` gets each one's number, and gives the tensor to use in its place."""

    def __init__(self, device: torch.device, visit: Callable[[int, torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.device = device
        self.visit = visit
        self.count = 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        is_factory = factory_name(function).startswith(FACTORIES)
        if not (
            is_factory
            and isinstance(result, torch.Tensor)
            and result.device == self.device
            and result.numel()
        ):
            return result
        if result.layout != torch.strided or (kwargs or {}).get("out") is not None:
            return result
        self.count += 1
        return self.visit(self.count - 1, result)


class AllocationPlan:
    """What one call allocates, so that later calls can have each in other memory."""

    def __init__(self, call: Callable[[], dict[str, torch.Tensor]], device: torch.device) -> None:
        self.call = call
        self.device = device
        self.sizes: list[int] = []
        self.names: list[str] = []
        storages: list[StorageWeakRef] = []

        def note(_: int, tensor: torch.Tensor) -> torch.Tensor:
            self.sizes.append(span_of(tensor) * tensor.itemsize)
            self.names.append(
                f"its own {str(tensor.dtype).removeprefix('torch.')} tensor of {list(tensor.shape)}"
            )
            storages.append(StorageWeakRef(tensor.untyped_storage()))
            return tensor

        with Allocations(device, note):
            results = call()
        for name, result in results.items():
            if (storage := StorageWeakRef(result.untyped_storage())) in storages:
                self.names[storages.index(storage)] = name

    def call_with(self, addresses: list[int]) -> bool:
        """Returns whether the call has let go of that memory."""
        placed: list[StorageWeakRef] = []

        def place(number: int, tensor: torch.Tensor) -> torch.Tensor:
            is_as_before = (
                number < len(self.sizes) and self.sizes[number] == span_of(tensor) * tensor.itemsize
            )
            if not (is_as_before and addresses[number]):
                return tensor
            fenced = tensor_at(
                addresses[number], tensor.dtype, list(tensor.shape), list(tensor.stride()), self.device
            )
            placed.append(StorageWeakRef(fenced.untyped_storage()))
            return fenced.copy_(tensor)

        with Allocations(self.device, place):
            self.call()
        return all(storage.expired() for storage in placed)
