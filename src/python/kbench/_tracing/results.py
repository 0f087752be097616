"""What a trace finds. Nothing here imports PyTorch."""

import html
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from .._library import SHORT_DTYPES, Json

MAX_LINES = 20


class Layout(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def own_shape(self) -> tuple[int, ...]:
        """With one element along each axis that is expanded."""
        return tuple(
            min(extent, 1) if stride == 0 else extent
            for extent, stride in zip(self.shape, self.strides, strict=True)
        )

    def __str__(self) -> str:
        dense, is_row_major = 1, True
        for extent, stride in zip(reversed(self.shape), reversed(self.strides), strict=True):
            is_row_major &= extent == 1 or stride == dense
            dense *= extent
        strides = "" if is_row_major else f":({','.join(map(str, self.strides))})"
        return f"{SHORT_DTYPES.get(self.dtype, self.dtype)}[{'x'.join(map(str, self.shape))}]{strides}"


@dataclass(kw_only=True)
class Cost:
    name: str
    inputs: list[Layout]
    calls: int = 0
    total_us: float = 0  # in all its calls, as floor_us is
    share: float = 0
    floor_us: float | None = None
    model_speedup_at_floor: float | None = None


@dataclass(kw_only=True)
class Entry(Cost):
    """One operation, or a run of small ones, at one shape."""

    operations: list[str]
    modules: list[str] = field(default_factory=list)
    outputs: list[Layout] = field(default_factory=list)
    bound: str | None = None
    kernel: str | None = None  # the built-in family that computes it, at `dims`
    dims: Json | None = None
    why_not_saved: str | None = None


@dataclass(kw_only=True)
class Module(Cost):
    """All the modules whose paths differ only in numbers, with all that they call."""

    kind: str


def table(heading: str, costs: Sequence[Cost]) -> str:
    lines = [(heading, "calls", "total us", "share", "floor/time", "model at floor", "inputs")]
    for one in costs[:MAX_LINES]:
        floor = (
            ("", "")
            if one.floor_us is None
            else (f"{one.floor_us / one.total_us:.0%}", f"{one.model_speedup_at_floor:.2f}x")
        )
        inputs = " ".join(map(str, one.inputs[:3])) + (" ..." if len(one.inputs) > 3 else "")
        lines.append((one.name, str(one.calls), f"{one.total_us:.1f}", f"{one.share:.1%}", *floor, inputs))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), last]).rstrip()
        for first, *numbers, last in lines
    ]
    return "\n".join(text + ([f"and {len(costs) - MAX_LINES} more"] if len(costs) > MAX_LINES else []))


def as_json(cost: Cost) -> Json:
    fields = {name: value for name, value in asdict(cost).items() if value is not None}
    for name in fields.keys() & {"inputs", "outputs"}:
        fields[name] = [
            {"dtype": dtype, "shape": list(shape), "strides": list(strides)}
            for dtype, shape, strides in fields[name]
        ]
    return fields


@dataclass(repr=False)
class Trace:
    """A model's entries and modules, with the slowest first."""

    device: str
    total_us: float
    entries: list[Entry]
    modules: list[Module]
    _save: Callable[[Path, bool], list[Path]]

    def save(self, folder: str | os.PathLike[str], tensors: bool = False) -> list[Path]:
        """Writes shapes.json for --shapes and problems/ for --problem, into a new or empty folder.

        With `tensors`, it runs the model again and writes each entry's real inputs for --inputs.
        Returns the files.
        """
        return self._save(Path(folder), tensors)

    def to_dict(self) -> Json:
        return {
            "device": self.device,
            "total_us": self.total_us,
            "entries": [as_json(one) for one in self.entries],
            "modules": [as_json(one) for one in self.modules],
        }

    def __repr__(self) -> str:
        parts = [table("entry", self.entries), *([table("module", self.modules)] if self.modules else [])]
        return "\n\n".join(
            [*parts, f"{self.total_us:.1f} us in {len(self.entries)} entries on {self.device}"]
        )

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(repr(self))}</pre>'
