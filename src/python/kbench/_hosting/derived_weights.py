"""Weights that a solution has made from the reference's, as by transposing one or folding a scale in."""

import math

import torch

from .._problems.layouts import is_real, sample_of
from .._problems.model import ModelInstance
from .._problems.oracle import Oracle
from ..errors import WrongResult
from .compiler import running_eagerly
from .holdings import Function, Tensors, on_tensors
from .memory import duplicate, same_bits

# Two calls may differ by this many times their tolerance, and what later calls differ by.
FIRST_CALL_MARGIN = 4


def apart(found: torch.Tensor, wanted: torch.Tensor) -> float:
    if found.shape != wanted.shape:
        return math.inf
    return float((found.to(wanted) - wanted)[wanted.isfinite()].norm().nan_to_num(math.inf, math.inf))


class Trials:
    """Calls of a solution on one draw, each with fresh copies of its tensors."""

    def __init__(
        self, function: Function, own: Tensors, matched: dict[str, str], instance: ModelInstance
    ) -> None:
        self.function, self.own, self.matched, self.instance = function, own, matched, instance
        self.given = instance.draw(0)
        answer = Oracle(instance).answer(self.given)
        self.tolerances = answer.tolerances
        self.wanted = {name: sample_of(answer.expected[name]) for name in instance.signature.returned}

    def call_keeping(self, kept: list[str]) -> Tensors:
        """Samples of what it wrote. Its weights get the reference's values, but for those of `kept`."""
        instance, signature = self.instance, self.instance.signature
        tensors = {name: duplicate(one) for name, one in self.given.items()}
        replacements = {}
        for name, theirs in self.matched.items():
            own = self.own[name]
            replacements[id(own)] = duplicate(own).copy_(own if name in kept else instance.held[theirs])
            if theirs in signature.held_names:
                tensors[signature.held_names[theirs]] = replacements[id(own)]
        with running_eagerly():
            result = on_tensors(self.function, replacements, instance.device)(*instance.arguments(tensors))
        written = {name: tensors[name] for name in signature.named("state")}
        written.update(zip(signature.returned, instance.leaves(result), strict=False))
        return {name: sample_of(one) for name, one in written.items() if isinstance(one, torch.Tensor)}

    def error_of(self, found: Tensors) -> float:
        return sum(
            apart(found[name], one) if name in found else math.inf for name, one in self.wanted.items()
        )

    def require_like_later_calls(self, first: Tensors, second: Tensors, third: Tensors) -> None:
        """The harness never sees the very first call, and its weights may not be those of the oracle."""
        for name in first.keys() & second.keys() & third.keys() & self.tolerances.keys():
            tolerance = self.tolerances[name].rel_l2 * float(second[name].nan_to_num(0, 0, 0).norm())
            allowed = FIRST_CALL_MARGIN * max(tolerance, apart(third[name], second[name]))
            if apart(first[name], second[name]) > allowed:
                raise WrongResult(
                    f"its very first call gives another {name} than later calls on the same inputs; "
                    "if it is autotuned, a tensor that it updates needs restore_value or reset_to_zero"
                )


def derived_weights(
    function: Function, own: Tensors, matched: dict[str, str], instance: ModelInstance
) -> list[str]:
    """Those of `matched` that must keep their own values.

    Where both models drew the same random numbers and a weight still differs, only a call can tell whether it
    was derived or has another initialisation.
    """
    if not instance.drew_like_reference(type(function)):
        return []
    signature = instance.signature
    weights = set(signature.named("weight"))
    differing = [
        name
        for name, theirs in matched.items()
        if signature.held_names.get(theirs) in weights
        and is_real(own[name])
        and not same_bits(own[name], instance.held[theirs])
    ]
    if not differing:
        return []
    trials = Trials(function, own, matched, instance)
    first, second, third = (trials.call_keeping([]) for _ in range(3))
    trials.require_like_later_calls(first, second, third)
    return differing if trials.error_of(third) > 2 * trials.error_of(trials.call_keeping(differing)) else []
