"""A problem's oracle, which is its reference in fp64, and the tolerances that its results are held to."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from .._hosting.holdings import Tensors
from .._hosting.memory import release_cached
from .._hosting.switches import Tf32, without_tf32
from .._library import Json
from ..errors import Unsupported, WrongResult
from . import jumps
from .domains import DomainCheck
from .instance import Amplitude, Instance
from .layouts import is_real, sample_of
from .tf32 import Tf32Operands
from .tolerances import (
    ELEMENT_OVER_WHOLE,
    Tolerance,
    distance,
    measured_tolerance,
    open_own_jumps,
    widest,
)

# Tried in turn, until the result depends on the inputs by more than the tolerance.
AMPLITUDES = (
    *(Amplitude(), Amplitude(0.5), Amplitude(2, True), Amplitude(16, True)),
    *(Amplitude(1 / 16, True), Amplitude(256, True), Amplitude(4096, True)),
)
# A tolerance must fail a result by this factor to count as failing it.
PROOF_MARGIN = 2
# Under this share of its size, a change is only that of another order of summing in fp64.
SETTLED = 1e-9


@contextlib.contextmanager
def fp64_by_default() -> Iterator[None]:
    usual = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(usual)


def made_finite(values: torch.Tensor) -> torch.Tensor:
    """An infinity must be matched exactly, so it counts like a large value. A NaN proves nothing."""
    largest = float(values.nan_to_num(0, 0, 0).abs().max()) or 1
    return values.nan_to_num(0, largest, -largest)


@dataclass
class Answer:
    expected: Tensors = field(default_factory=dict)
    slack: Tensors = field(default_factory=dict)
    tolerances: dict[str, Tolerance] = field(default_factory=dict)
    why_not_fp64: str = ""


class Oracle:
    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.selections: dict[str, jumps.Selection] = {}

    def _at_own_precision(self, given: Tensors, mode: Any) -> Tensors:
        """The reference has run on other values, so these are the cause of an error."""
        check = DomainCheck() if self.instance.signature.needs_domain_check else contextlib.nullcontext()
        try:
            return self.instance.evaluate(given, False, mode, check)
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            if self.instance.device.type == "cuda":
                torch.cuda.synchronize()  # raises again if the GPU has faulted
            raise Unsupported(f"its reference refuses some values of its inputs: {error!r}") from None

    def _in_fp64(self, given: Tensors, mode: Any) -> Tensors:
        with without_tf32():
            return self.instance.evaluate(given, True, fp64_by_default(), jumps.KeepWide(), mode)

    def _expect(self, given: Tensors, own_operands: jumps.OwnOperands, answer: Answer) -> jumps.JumpOperands:
        wide = jumps.WideOperands(own_operands)
        try:
            answer.expected = self._in_fp64(given, wide)
            return wide
        except torch.OutOfMemoryError:
            answer.why_not_fp64 = "does not fit"
        except Exception as error:
            answer.why_not_fp64 = f"does not run ({str(error)[:80]})"
        release_cached(self.instance.device)
        narrow = jumps.JumpOperands()
        with without_tf32():
            answer.expected = self.instance.evaluate(given, False, narrow)
        return narrow

    def _find_slack(self, given: Tensors, own: Tensors, margins: Any, answer: Answer) -> None:
        kinds = self.instance.signature.jumps
        answer.slack = {
            name: torch.zeros_like(one, dtype=torch.float32) for name, one in answer.expected.items()
        }
        for movement in [] if answer.why_not_fp64 else jumps.movements(kinds, margins):
            for name, moved in self._in_fp64(given, movement).items():
                expected = answer.expected[name].double()
                change = distance(moved, expected)
                change *= change > SETTLED * jumps.scale_of(expected)
                torch.maximum(answer.slack[name], change.float(), out=answer.slack[name])
        for name, slack in answer.slack.items():
            open_own_jumps(own[name], answer.expected[name].double(), slack)

    def _measure(self, own: Tensors, answer: Answer) -> None:
        """Integers and 8-bit codes have no tolerance."""
        for name, result in own.items():
            if is_real(result):
                measured = measured_tolerance(result, answer.expected[name], answer.slack.get(name))
                answer.tolerances[name] = widest(answer.tolerances.get(name, measured), measured)

    def _may_use_tf32(self) -> bool:
        permitted, signature = Tf32.current(), self.instance.signature
        has_use = (permitted.cudnn and signature.has_convolution) or (
            permitted.matmul and signature.work["flops"] > 0
        )
        return self.instance.device.type == "cuda" and has_use

    def answer(self, given: Tensors) -> Answer:
        instance, answer = self.instance, Answer()
        own_operands = jumps.OwnOperands()
        is_watched = instance.signature.jumps or instance.signature.index_outputs
        own = self._at_own_precision(given, own_operands if is_watched else contextlib.nullcontext())
        own_operands.selections.clear()
        if instance.stated_tolerance():  # which is against the reference as it is
            return Answer(own)
        wide = self._expect(given, own_operands, answer)
        for name in instance.signature.index_outputs:
            if selection := jumps.selection_behind(answer.expected[name], wide.selections):
                self.selections[name] = selection
        wide.selections.clear()
        if instance.signature.jumps:
            self._find_slack(given, own, wide.margins, answer)
        self._measure(own, answer)
        del own
        if self._may_use_tf32():
            self._measure(instance.evaluate(given, False, Tf32Operands(Tf32.current())), answer)
        for name, least in instance.least_tolerances().items():
            if name in answer.tolerances:
                answer.tolerances[name] = widest(answer.tolerances[name], least)
        if chosen := instance.settings.get("tolerance"):
            answer.tolerances = dict.fromkeys(
                answer.tolerances, Tolerance(chosen, ELEMENT_OVER_WHOLE * chosen)
            )
        return answer

    def run(self, given: Tensors, expected: Tensors, slack: Tensors) -> Json:
        """Fills the harness's `expected` and `slack`."""
        self.selections.clear()
        answer = self.answer(given)
        for name, values in answer.expected.items():
            expected[name].copy_(values)
            if name in slack and name in answer.slack:
                slack[name].copy_(answer.slack[name])
        return self._report(answer)

    def _report(self, answer: Answer) -> Json:
        instance, permitted = self.instance, Tf32.current()
        stated = instance.stated_tolerance()
        is_fp64 = not (answer.why_not_fp64 or stated)
        details = {"oracle": "fp64" if is_fp64 else "the reference's own precision"}
        optional = {
            "limit_rel_l2": max((one.rel_l2 for one in answer.tolerances.values()), default=None),
            "unsettled_elements": sum(int(torch.count_nonzero(one)) for one in answer.slack.values()),
            "dropout": instance.signature.dropped_dropout and "switched off on both sides",
            "checked_input_scale": instance.amplitude != Amplitude() and float(instance.amplitude.scale),
            "tolerance": stated and "the workload's own",
        }
        warning = f"its reference {answer.why_not_fp64} in fp64, so the oracle is that at its own precision"
        return {
            "limits": {name: one._asdict() for name, one in answer.tolerances.items()},
            "stated": stated,
            "details": {
                **details,
                **{name: value for name, value in optional.items() if value},
                "matmul_tf32": permitted.matmul,
                "cudnn_tf32": permitted.cudnn,
            },
            "warnings": [warning] if answer.why_not_fp64 else [],
        }

    def judge_indices(self, results: Tensors) -> None:
        """They are right when they select scores as good as the oracle's, each at most once."""
        for name, selection in self.selections.items():
            chosen, scores = selection.arranged(results[name]), selection.scores
            assert chosen is not None
            is_wrong = (chosen < 0) | (chosen >= scores.shape[-1])
            wanted = scores.gather(-1, selection.indices[..., : chosen.shape[-1]]).double()
            found = scores.gather(-1, chosen.clamp(0, scores.shape[-1] - 1)).double()
            if not selection.is_sorted:
                wanted, found = wanted.sort(-1).values, found.sort(-1).values
            allowed = selection.margin * (
                wanted.abs() + sample_of(scores).nan_to_num(0, 0, 0).square().mean().sqrt()
            )
            is_wrong |= ~(
                (found == wanted) | (found.isnan() & wanted.isnan()) | ((found - wanted).abs() <= allowed)
            )
            if is_wrong.any():
                place = tuple(is_wrong.nonzero()[0].tolist())
                raise WrongResult(
                    f"{name} has the index {int(chosen[place])} where {int(selection.indices[place])} "
                    "is expected, and they do not select equal values; "
                    f"{int(is_wrong.sum())} of {chosen.numel()} are wrong"
                )
            if (chosen.sort(-1).values.diff(dim=-1) == 0).any():
                raise WrongResult(f"{name} selects one element twice")
            if selection.is_stable and ((found.diff(dim=-1) == 0) & (chosen.diff(dim=-1) < 0)).any():
                raise WrongResult(
                    f"{name} changes the order of equal values, and the reference's sort is stable"
                )

    def _samples(self, number: int) -> dict[str, tuple[torch.Tensor, torch.Tensor, float]]:
        """For each output, its values, their slack and its tolerance."""
        answer = self.answer(self.instance.draw(number))
        signature = self.instance.signature
        # A batch norm's statistics depend on its inputs even where the result does not.
        names = signature.returned or list(answer.expected)
        return {
            name: (
                made_finite(sample_of(answer.expected[name])),
                sample_of(answer.slack[name]) if name in answer.slack else torch.zeros(()),
                answer.tolerances.get(name, Tolerance()).rel_l2,
            )
            for name in names
        }

    def prove_tolerance(self) -> None:
        """It must fail zeros, and the result for other inputs. Throws where no inputs make it do so."""
        instance = self.instance
        varied = [
            name
            for name in instance.signature.named("input", "state")
            if name not in instance.signature.held_names.values() and instance.is_drawn_anew(name)
        ]
        if instance.stated_tolerance() or instance.settings.get("tolerance"):
            return
        first = self._samples(0)
        for instance.amplitude in AMPLITUDES:
            fails_zeros, fails_other = [], []
            for name, (values, slack, tolerance) in self._samples(1).items():
                allowed = PROOF_MARGIN * tolerance * values.norm()
                if values.any():
                    fails_zeros.append(bool((values.abs() - slack).clamp_min(0).norm() > allowed))
                fails_other.append(
                    bool(((values - first[name][0]).abs() - slack).clamp_min(0).norm() > allowed)
                )
            if fails_zeros and all(fails_zeros) and (any(fails_other) or not varied):
                return
            release_cached(instance.device)
        passes = "zeros" if not (fails_zeros and all(fails_zeros)) else "the result for other inputs"
        raise Unsupported(
            f"no solution can be checked: on every input that was tried, "
            f"{passes} would pass for its reference's result"
        )
