"""A shape of a built-in family, with where its tensors are among an entry's inputs."""

from dataclasses import dataclass

import torch

from .._library import Json
from .dataflow import Value

DTYPES = {"bfloat16": "bf16", "float16": "f16", "float32": "f32"}

# The two axes that a view has the other way round from a family's tensor.
UNSWAPPED, TRANSPOSED, HEADS_FIRST = (0, 0), (-2, -1), (1, 2)


@dataclass
class Operand:
    """One of a family's tensors, as an entry's input."""

    value: Value
    extents: list[int]
    swapped_axes: tuple[int, int] = UNSWAPPED
    lacks_first_zero: bool = False  # as PyTorch's offsets do

    def in_family_layout(self, tensor: torch.Tensor) -> torch.Tensor:
        whole = torch.nn.functional.pad(tensor, (1, 0)) if self.lacks_first_zero else tensor
        return whole.transpose(*self.swapped_axes).reshape(self.extents).contiguous()


@dataclass
class Shape:
    kernel: str
    dims: Json
    operands: dict[str, Operand]


def is_row_major(value: Value, swapped_axes: tuple[int, int] = UNSWAPPED) -> bool:
    tensor = torch.empty_strided(value.layout.shape, value.layout.strides, device="meta")
    return bool(tensor.transpose(*swapped_axes).is_contiguous())
