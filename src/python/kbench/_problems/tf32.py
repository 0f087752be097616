"""What TF32 would make of a reference. Its switches only permit it, so PyTorch may not show its error."""

from typing import Any

import torch

from .._hosting.eager_mode import EagerMode
from .._hosting.switches import Tf32

# For each, the places of the two operands that the tensor cores take.
CONVOLUTIONS = {"convolution": (0, 1)}
GEMMS = {"mm": (0, 1), "bmm": (0, 1), "addmm": (1, 2), "baddbmm": (1, 2)}


def rounded_to_tf32(tensor: torch.Tensor) -> torch.Tensor:
    dropped_bits = 13
    half, kept = 1 << (dropped_bits - 1), -(1 << dropped_bits)
    return (tensor.view(torch.int32) + half).bitwise_and_(kept).view(torch.float32)


class Tf32Operands(EagerMode):
    def __init__(self, permitted: Tf32) -> None:
        super().__init__()
        self.places = {**(CONVOLUTIONS if permitted.cudnn else {}), **(GEMMS if permitted.matmul else {})}

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        places = self.places.get(function._overloadpacket.__name__, ())
        args = [
            rounded_to_tf32(one) if place in places and one.dtype == torch.float32 else one
            for place, one in enumerate(args)
        ]
        return function(*args, **(kwargs or {}))
