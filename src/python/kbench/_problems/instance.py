"""A PyTorch reference at one shape. Each public format has a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_flatten
from torch.utils.flop_counter import FlopCounterMode

from . import tf32
from .errors import Unsupported
from .memory import PACKED
from .modules import Tensors

Json = dict[str, Any]
Reference = Callable[..., Any]

CASTS = {"bf16": torch.bfloat16, "f16": torch.float16}


def same_bits(first: torch.Tensor, second: torch.Tensor) -> bool:
    if first.is_meta:
        return True
    return bool(
        torch.equal(*(tensor.reshape(-1).contiguous().view(torch.uint8) for tensor in (first, second)))
    )


def declare(name: str, tensor: torch.Tensor, role: str) -> Json:
    dtype = str(tensor.dtype).removeprefix("torch.")
    extents = list(tensor.shape)
    if dtype in PACKED:
        return {"name": name, "role": role, "dtype": dtype, "extents": [*extents[:-1], 2 * extents[-1]]}
    # An expanded tensor has no layout of its own to keep.
    strides = torch.empty_like(tensor, device="meta").stride() if role != "output" else []
    return {"name": name, "role": role, "dtype": dtype, "extents": extents, "strides": list(strides)}


def working_range(tensor: torch.Tensor) -> list[float]:
    """Both signs at the size that the problem draws: on positive values alone, too much cancels or hides."""
    low, high = (float(bound) for bound in torch.aminmax(tensor.float() if tensor.itemsize < 2 else tensor))
    largest = 2 * max(-low, high)
    return [-largest, largest, largest / 64] if largest < float("inf") else [0, 0, 0]


def random_state(device: torch.device) -> list[torch.Tensor]:
    return [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if device.type == "cuda" else [])]


@dataclass
class Signature:
    """What one run of the reference showed."""

    tensors: list[Json]
    flops: int
    returned: list[str]  # the tensor that each leaf of its result stands for


class Instance(ABC):
    def __init__(self, problem: Json, dims: Json, settings: Json, device: torch.device) -> None:
        self.problem = problem
        self.dims = dims
        self.settings = settings
        self.device = device
        self.precision: str = settings.get("precision", "")
        self.tf32 = tf32.for_precision(self.precision)
        self._signature: Signature | None = None

    @abstractmethod
    def draw_inputs(self, seed: int) -> Tensors: ...

    @abstractmethod
    def arguments(self, tensors: Mapping[str, torch.Tensor]) -> list[Any]:
        """For the reference, and for solutions that take the same."""

    @abstractmethod
    def reference(self, tensors: Mapping[str, torch.Tensor], widened: bool = False) -> Reference:
        """On the weights among `tensors`."""

    @abstractmethod
    def name_outputs(self, count: int) -> list[str]: ...

    def weights(self) -> Tensors:
        return {}

    def leaves(self, result: Any) -> list[Any]:
        return [leaf for leaf in tree_flatten(result)[0] if leaf is not None]

    def is_constant(self, name: str) -> bool:
        return False

    def has_structure(self, name: str) -> bool:
        """Whether other values than those drawn may be invalid."""
        return False

    @property
    def signature(self) -> Signature:
        if self._signature is None:
            self._signature = self._observe()
        return self._signature

    def describe(self) -> Json:
        return {"tensors": self.signature.tensors, "flops": self.signature.flops}

    def _observe(self) -> Signature:
        inputs, weights = self.draw_inputs(0), self.weights()
        trial_weights = {name: weight.clone() for name, weight in weights.items()}
        self.tf32.apply()
        before = random_state(self.device)
        with FlopCounterMode(display=False) as counter:
            results = self.leaves(self.reference(trial_weights)(*self.arguments(inputs)))
        if not all(map(torch.equal, before, random_state(self.device))):
            raise Unsupported(
                "its reference draws random numbers, as dropout does, so no result can be checked"
            )
        if not all(isinstance(result, torch.Tensor) for result in results):
            raise Unsupported("its reference returns something other than tensors")

        tensors, updated = [], {}
        for name, drawn in self.draw_inputs(0).items():
            role = (
                "state"
                if not same_bits(drawn, inputs[name])
                else "weight"
                if self.is_constant(name)
                else "input"
            )
            tensors.append(declare(name, drawn, role))
            if role == "state":
                updated[id(inputs[name])] = name
            if drawn.is_floating_point() and not (
                drawn.is_meta or self.has_structure(name) or drawn.dtype in PACKED.values()
            ):
                tensors[-1]["range"] = working_range(drawn)
        # Those that a call changes, such as a batch norm's running mean, stay each module's own.
        tensors += [
            declare(name, one, "weight")
            for name, one in weights.items()
            if same_bits(one, trial_weights[name])
        ]
        output_names = iter(self.name_outputs(sum(id(result) not in updated for result in results)))
        returned = [updated.get(id(result)) or next(output_names) for result in results]
        tensors += [
            declare(name, result, "output")
            for name, result in zip(returned, results, strict=True)
            if id(result) not in updated
        ]
        return Signature(tensors, counter.get_total_flops(), returned)
