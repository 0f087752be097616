"""PyTorch's TF32 switches. They are global, and each side of a row must keep its own."""

from typing import NamedTuple

import torch


class Tf32(NamedTuple):
    matmul: bool
    cudnn: bool

    @staticmethod
    def current() -> "Tf32":
        try:
            return Tf32(torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32)
        except RuntimeError:  # they were set through the newer interface, and can then be read only that way
            modes = torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision
            return Tf32(*(mode == "tf32" for mode in modes))

    def apply(self) -> None:
        global _in_force
        torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = self
        _in_force = self

    def ensure(self) -> None:
        """Cheap enough for a timed call."""
        if self != _in_force:
            self.apply()


DEFAULTS = _in_force = Tf32.current()
OFF = Tf32(False, False)


def for_precision(precision: str) -> Tf32:
    return {"tf32": Tf32(True, True), "fp32": OFF}.get(precision, DEFAULTS)
