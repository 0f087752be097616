"""Copies of a torch.nn.Module that run on other tensors."""

import copy
from collections.abc import Callable, Mapping

import torch

Tensors = dict[str, torch.Tensor]


def tensors_of(module: torch.nn.Module) -> Tensors:
    return {**dict(module.named_parameters()), **dict(module.named_buffers())}


def with_tensors(module: torch.nn.Module, change: Callable[[torch.Tensor], torch.Tensor]) -> torch.nn.Module:
    """Shares all else with `module`. copy.deepcopy would fail on one that holds a compiled extension."""
    changed: dict[int, torch.Tensor] = {}

    def convert(value: object) -> object:
        if isinstance(value, torch.nn.Module):
            return clone(value)
        if not isinstance(value, torch.Tensor):
            return value
        if id(value) not in changed:
            tensor = change(value)
            needs_wrapping = isinstance(value, torch.nn.Parameter) and tensor is not value
            changed[id(value)] = torch.nn.Parameter(tensor, requires_grad=False) if needs_wrapping else tensor
        return changed[id(value)]

    def clone(original: torch.nn.Module) -> torch.nn.Module:
        if hasattr(original, "_orig_mod"):  # compiled already, and tied to its own tensors
            return original
        twin = copy.copy(original)
        for name, value in vars(original).items():
            is_registry = name in ("_parameters", "_buffers", "_modules")
            vars(twin)[name] = (
                {key: convert(item) for key, item in value.items()} if is_registry else convert(value)
            )
        return twin

    return clone(module)


def match_weights(module: torch.nn.Module, weights: Mapping[str, torch.Tensor]) -> dict[int, torch.Tensor]:
    """The weight for each of the module's own tensors, by id. Names decide, or else equal values do."""
    matched = {}
    for name, own in tensors_of(module).items():
        alike = {
            key: weight
            for key, weight in weights.items()
            if (weight.shape, weight.dtype) == (own.shape, own.dtype)
        }
        equal = (weight for weight in alike.values() if torch.equal(weight, own))
        weight = alike[name] if name in alike else next(equal, None)
        if weight is not None and weight.stride() == own.stride():
            matched[id(own)] = weight
        if weight is not None:
            own.copy_(weight)
    return matched
