"""Which of a solution's tensors stand for which of the reference's."""

import re
from collections.abc import Callable, Collection, Hashable

import torch

from .holdings import Function, Tensors
from .memory import same_bits


def kinds_of(function: Function) -> dict[int, str]:
    """By id, for the tensors that a module has registered."""
    module = getattr(function, "__self__", function)
    if not isinstance(module, torch.nn.Module):
        return {}
    return {
        **dict.fromkeys(map(id, module.buffers()), "buffer"),
        **dict.fromkeys(map(id, module.parameters()), "parameter"),
    }


def kinds_of_plain_state(own: Tensors, state: Tensors) -> dict[int, str]:
    """A plain attribute that the reference updates counts as a buffer, and so does a solution's like it."""
    alike = [
        mine
        for own_name, mine in own.items()
        for name, theirs in state.items()
        if (mine.shape, mine.dtype) == (theirs.shape, theirs.dtype)
        and (own_name == name or same_bits(mine, theirs))
    ]
    return dict.fromkeys(map(id, (*state.values(), *alike)), "buffer")


def common_names(own: Collection[str], reference: Collection[str]) -> set[str]:
    """Those that mean the same on both sides. Fusing layers renumbers the rest of a Sequential."""

    def unnumbered(name: str) -> str:
        return re.sub(r"(?<![^.])\d+(?=\.|$)", "", name)

    renumbered = {unnumbered(name) for name in set(own) ^ set(reference)}
    return {name for name in own if unnumbered(name) not in renumbered}


def match_tensors(own: Tensors, reference: Tensors, kinds: dict[int, str]) -> dict[str, str]:
    """From a name of `own` to one of `reference`: by identity, by name, by value, and then by shape."""
    reference_names = {id(tensor): name for name, tensor in reference.items()}
    matched = {
        name: reference_names[id(tensor)] for name, tensor in own.items() if id(tensor) in reference_names
    }

    def groups(key: Callable[[str, torch.Tensor], Hashable]) -> list[tuple[list[str], list[str]]]:
        """Of the registered tensors that are still unmatched, those of each side that are alike."""
        found: dict[Hashable, tuple[list[str], list[str]]] = {}
        for side, (tensors, taken) in enumerate(((own, set(matched)), (reference, set(matched.values())))):
            for name, tensor in tensors.items():
                if name not in taken and id(tensor) in kinds:
                    found.setdefault((tensor.shape, tensor.dtype, key(name, tensor)), ([], []))[side].append(
                        name
                    )
        return list(found.values())

    def match_unique(key: Callable[[str, torch.Tensor], Hashable]) -> None:
        matched.update((mine[0], theirs[0]) for mine, theirs in groups(key) if len(mine) == len(theirs) == 1)

    def match_equal_values(key: Callable[[str, torch.Tensor], Hashable]) -> None:
        """Where several are equal, as the statistics of two batch norms are, they pair off in order."""
        for mine, theirs in groups(key):
            for name in mine:
                if equal := next((other for other in theirs if same_bits(own[name], reference[other])), None):
                    matched[name] = equal
                    theirs.remove(equal)

    common = common_names(own, reference)
    match_unique(lambda name, tensor: name if name in common else id(tensor))
    # A buffer that starts as zeros is not a bias that does, so kinds stay apart.
    match_equal_values(lambda name, tensor: (kinds[id(tensor)], name.rpartition(".")[2]))
    match_equal_values(lambda _, tensor: kinds[id(tensor)])
    match_unique(lambda name, _: name)
    match_unique(lambda _, tensor: kinds[id(tensor)])
    return matched


def guessed_names(own: Tensors, reference: Tensors, matched: dict[str, str]) -> set[str]:
    """The reference's that were matched by neither identity nor name, so that equal ones may be mixed up."""
    common = common_names(own, reference)
    return {
        theirs
        for name, theirs in matched.items()
        if name not in common and own[name] is not reference[theirs]
    }
