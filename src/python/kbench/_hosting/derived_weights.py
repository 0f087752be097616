"""Weights that a solution has made from the reference's, as by transposing one or folding a scale in."""

import math

from .._problems.layouts import is_real, sample_of
from .._problems.model import ModelInstance
from .compiler import running_eagerly
from .holdings import Function, Tensors, on_tensors
from .memory import duplicate, same_bits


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
    given = instance.draw(0)
    results = instance.evaluate(given, False)
    wanted = [sample_of(results[name]) for name in signature.returned]

    def error_keeping(kept: list[str]) -> float:
        replacements = {
            id(own[name]): duplicate(own[name]).copy_(own[name] if name in kept else instance.held[theirs])
            for name, theirs in matched.items()
        }
        arguments = instance.arguments({name: duplicate(one) for name, one in given.items()})
        with running_eagerly():
            found = instance.leaves(on_tensors(function, replacements, instance.device)(*arguments))
        if [getattr(one, "shape", None) for one in found] != signature.shapes:
            return math.inf
        pairs = zip(map(sample_of, found), wanted, strict=True)
        errors = ((mine.to(theirs) - theirs)[theirs.isfinite()].norm() for mine, theirs in pairs)
        return sum(float(error.nan_to_num(math.inf, math.inf)) for error in errors)

    return differing if error_keeping([]) > 2 * error_keeping(differing) else []
