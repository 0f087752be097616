"""Where a reference is discontinuous: a tie, a rounding threshold or a change of expert.

There the right answer jumps under a rounding error, so either side of the jump is right. One run at the
reference's own precision shows how far off the operands of such operations are. The oracle then runs with
them moved by that much, and an element that changes is unsettled.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from .layouts import is_real, sample_of

THRESHOLD, SELECTION = "threshold", "selection"
ROUNDINGS = {"round", "floor", "ceil", "trunc", "fix", "sign", "sgn", "frac", "remainder", "fmod", "mod",
             "floor_divide", "floordiv", "heaviside", "bucketize",
             "int", "long", "short", "char", "byte"}  # fmt: skip
COMPARISONS = {"gt", "ge", "lt", "le", "greater", "greater_equal", "less", "less_equal"}
# For each, the place of its `dim` among its arguments, and the default.
SELECTIONS = {"topk": (2, -1), "kthvalue": (2, -1), "sort": (1, -1), "argsort": (1, -1), "argmax": (1, None),
              "argmin": (1, None), "max": (1, None), "min": (1, None), "median": (1, None)}  # fmt: skip
# What may stand between a selection and the output that is its indices.
RESHAPES = {
    "getitem",
    "contiguous",
    "clone",
    "to",
    "int",
    "long",
    "type",
    "squeeze",
    "unsqueeze",
    "view",
    "reshape",
}
WIDENED_CASTS = (torch.Tensor.float, torch.Tensor.half, torch.Tensor.bfloat16)
WIDENED_DTYPES = (torch.float32, torch.float16, torch.bfloat16)

# A right kernel may sum in another order than the reference, and be this many times as far off.
OWN_ERROR_FACTOR = 4
# Enough to break a tie in fp64, and no more.
TIE_BREAK = 1e-13

Key = tuple[
    str, int, tuple[int, ...], int
]  # an operation, its operand's place and shape, and how often so far


def plain_name(function: Any) -> str:
    return str(getattr(function, "__name__", "")).strip("_")


def is_operand(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and is_real(value) and value.numel() > 0


def kind_of(function: Any, args: Any, kwargs: Any) -> str | None:
    name = plain_name(function)
    if not args or not is_operand(args[0]):
        return None
    if name in ("to", "type"):
        dtype = next(
            (one for one in (*args, *kwargs.values()) if isinstance(one, torch.dtype)), torch.float32
        )
        return THRESHOLD if dtype.itemsize == 1 or not (dtype.is_floating_point or dtype.is_complex) else None
    if name in ("max", "min", "median"):
        return SELECTION if isinstance(kwargs.get("dim", args[1] if len(args) > 1 else None), int) else None
    return SELECTION if name in SELECTIONS else THRESHOLD if name in ROUNDINGS | COMPARISONS else None


@dataclass
class Selection:
    scores: torch.Tensor  # with the axis of the choice last
    indices: torch.Tensor  # likewise
    dim: int | None
    is_stable: bool = False  # so that equal scores must keep their order
    is_sorted: bool = True
    margin: float = 0  # how far off a score may be, as a share of |score| + RMS

    @staticmethod
    def of(function: Any, args: Any, kwargs: Any, result: Any) -> "Selection":
        place, default = SELECTIONS[plain_name(function)]
        dim = kwargs.get(
            "dim", args[place] if len(args) > place and not isinstance(args[place], bool) else default
        )
        scores, indices = args[0], result if isinstance(result, torch.Tensor) else result[1]
        if dim is None or scores.dim() == 0:
            return Selection(scores.flatten(), indices.reshape(1), None)
        dim %= scores.dim()
        indices = indices if indices.dim() == scores.dim() else indices.unsqueeze(dim)
        is_stable, is_sorted = (
            kwargs.get("stable", False),
            kwargs.get("sorted", args[4] if len(args) > 4 else True),
        )
        return Selection(scores.movedim(dim, -1), indices.movedim(dim, -1), dim, is_stable, is_sorted)

    def arranged(self, output: torch.Tensor) -> torch.Tensor | None:
        """An output's elements as the first of these indices are, if it has as many."""
        rows = self.indices.shape[:-1]
        count, rest = divmod(output.numel(), rows.numel())
        if rest or not 0 < count <= self.indices.shape[-1]:
            return None
        dim = len(rows) if self.dim is None else self.dim
        return (
            output.reshape(*rows[:dim], count, *rows[dim:])
            .movedim(dim, -1)
            .to(self.indices.device, torch.int64)
        )


def selection_behind(output: torch.Tensor, selections: list[Selection]) -> Selection | None:
    if output.is_floating_point() or output.is_meta or output.dtype == torch.bool:
        return None
    for selection in reversed(selections):
        arranged = selection.arranged(output)
        if arranged is not None and torch.equal(arranged, selection.indices[..., : arranged.shape[-1]]):
            return selection
    return None


class JumpSurvey(TorchFunctionMode):
    """Finds which kinds of jump a reference has, and which outputs are a selection's indices."""

    def __init__(self) -> None:
        super().__init__()
        self.kinds: set[str] = set()
        self.selections: list[Selection] = []
        self.indices: dict[int, torch.Tensor] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        kind = kind_of(function, args, kwargs)
        result = function(*args, **kwargs)
        if kind == THRESHOLD:
            self.kinds.add(kind)
        elif kind == SELECTION:
            self.selections.append(Selection.of(function, args, kwargs, result))
            indices = result if isinstance(result, torch.Tensor) else result[1]
            self.indices[id(indices)] = indices
        elif self.indices and any(id(one) in self.indices for one in tree_leaves((args, kwargs))):
            if plain_name(function) in RESHAPES and id(args[0]) in self.indices and not is_operand(result):
                self.indices[id(result)] = result
            elif plain_name(function) not in ("get", "size", "dim", "numel"):
                self.kinds.add(SELECTION)
        return result

    def selection_behind(self, output: torch.Tensor) -> Selection | None:
        return selection_behind(output, self.selections) if id(output) in self.indices else None

    def kinds_reaching(self, results: list[torch.Tensor]) -> set[str]:
        """Indices that are only returned are judged by the scores that they select, and need no slack."""
        unexplained = any(id(one) in self.indices and not self.selection_behind(one) for one in results)
        return self.kinds | ({SELECTION} if unexplained else set())


class JumpOperands(TorchFunctionMode):
    """Passes each floating-point operand of a jump through `visit`."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[Any] = Counter()
        self.selections: list[Selection] = []
        self.margins: dict[Key, float] = {}

    def visit(self, key: Key, kind: str, operand: torch.Tensor) -> torch.Tensor:
        return operand

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if (kind := kind_of(function, args, kwargs)) is None:
            return function(*args, **kwargs)
        name, moved, keys = plain_name(function), list(args), []
        for place in range(2 if name in COMPARISONS else 1):
            if place < len(args) and is_operand(args[place]):
                operation = (name, place, tuple(args[place].shape))
                self.counts[operation] += 1
                keys.append((*operation, self.counts[operation]))
                moved[place] = self.visit(keys[-1], kind, args[place])
        if function.__name__ == f"{name}_" and moved[0] is not args[0]:  # in place
            moved[0] = args[0].copy_(moved[0])
        result = function(*moved, **kwargs)
        if kind != SELECTION:
            return result
        selection = Selection.of(function, args, kwargs, result)
        selection.margin = self.margins.get(keys[0], 0)
        self.selections.append(selection)
        if not isinstance(result, torch.Tensor) and moved[0] is not args[0]:  # only the choice may move
            chosen = selection.scores.gather(-1, selection.indices).movedim(-1, selection.dim or 0)
            result[0].copy_(chosen.reshape(result[0].shape))
        return result


class OwnOperands(JumpOperands):
    """Keeps a sample of each, at the reference's own precision."""

    def __init__(self) -> None:
        super().__init__()
        self.samples: dict[Key, tuple[torch.Tensor, float]] = {}

    def visit(self, key: Key, kind: str, operand: torch.Tensor) -> torch.Tensor:
        self.samples[key] = (sample_of(operand.detach(), 1 << 16), torch.finfo(operand.dtype).eps)
        return operand


def scale_of(values: torch.Tensor) -> torch.Tensor:
    size = values.abs().nan_to_num_(0, 0)
    return size + size.norm() / size.numel() ** 0.5


class WideOperands(JumpOperands):
    """Measures how far off the reference's own operands were."""

    def __init__(self, own: OwnOperands) -> None:
        super().__init__()
        self.own = own

    def visit(self, key: Key, kind: str, operand: torch.Tensor) -> torch.Tensor:
        if key in self.own.samples:
            (own, eps), wide = self.own.samples[key], sample_of(operand.detach(), 1 << 16)
            errors = ((own - wide).abs() / scale_of(wide)).nan_to_num_(0, 0)
            # The worst ones may come of an earlier jump. An operand that is exact has no margin at all.
            typical = float(errors.quantile(0.95))
            self.margins[key] = OWN_ERROR_FACTOR * max(typical, eps / 4) if errors.any() else 0
        return operand


class MovedOperands(JumpOperands):
    """`direction` is 1 or -1. With a seed, it multiplies noise, and without one every element moves alike."""

    def __init__(self, margins: dict[Key, float], direction: int, seed: int | None) -> None:
        super().__init__()
        self.margins = margins
        self.direction = direction
        self.seed = seed
        self.usual_margin = max(margins.values(), default=0)  # for operands whose shape a jump has changed

    def visit(self, key: Key, kind: str, operand: torch.Tensor) -> torch.Tensor:
        margin = max(self.margins.get(key, self.usual_margin), TIE_BREAK if kind == SELECTION else 0)
        if margin == 0:
            return operand
        step = scale_of(operand.detach()) * (margin * self.direction * (-1) ** key[1])
        if self.seed is not None:
            generator = torch.Generator(operand.device).manual_seed(self.seed * 7919 + self.counts.total())
            step *= torch.rand(operand.shape, generator=generator, device=operand.device) * 2 - 1
        # An exact zero, as after a ReLU or in padding, is no rounding error away from anything.
        return operand + (step if kind == SELECTION else step * (operand != 0))


def movements(kinds: set[str], margins: dict[Key, float]) -> list[MovedOperands]:
    """A threshold has two sides. Which of several scores wins takes more tries."""
    if SELECTION not in kinds and not any(margins.values()):
        return []
    seeds = [None, *range(8 if SELECTION in kinds else 1)]
    return [MovedOperands(margins, direction, seed) for seed in seeds for direction in (1, -1)]


class KeepWide(TorchFunctionMode):
    """A cast to fp32, bf16 or f16 is a choice of precision, and no part of the definition. It gives fp64."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in WIDENED_CASTS:
            function = torch.Tensor.double
        is_bit_cast = function is torch.Tensor.view
        args, kwargs = tree_map(
            lambda one: (
                torch.float64
                if isinstance(one, torch.dtype) and one in WIDENED_DTYPES and not is_bit_cast
                else one
            ),
            (args, kwargs or {}),
        )
        return function(*args, **kwargs)
