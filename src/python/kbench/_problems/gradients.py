"""A problem's forward and backward pass as one problem: cotangents are inputs, and gradients are outputs."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch

from .._hosting.holdings import Function, Tensors, find_tensors
from ..errors import Unsupported
from .instance import Instance
from .layouts import is_real, with_strides
from .oracle import Oracle
from .tolerances import Tolerance

# Autograd's nodes whose derivative jumps, as ReLU's does at 0.
KINKS = re.compile("Relu|Prelu|Elu|Threshold|Hard|Abs|Clamp|Max|Min|Am(ax|in)|Topk|Sort|Median|shrink|Margin")
# There a rounding error changes single elements of a gradient wholly, so only its norm can be held.
TOLERANCE_AT_KINKS = Tolerance(rel_l2=0.02, element=1e6)
NO_BACKWARD = "it records no backward"


def has_kinks(outputs: list[torch.Tensor]) -> bool:
    pending, seen = [output.grad_fn for output in outputs], set()
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending += [following for following, _ in node.next_functions]
    return any(KINKS.search(node.name()) for node in seen)


def strided(values: torch.Tensor) -> torch.Tensor:
    """Column-major, and with a gap after each element, so that no shape is contiguous by chance."""
    return with_strides(values, [2 * values.shape[:axis].numel() for axis in range(values.dim())])


@contextlib.contextmanager
def recording(leaves: list[torch.Tensor]) -> Iterator[None]:
    added = [leaf for leaf in leaves if not leaf.requires_grad]
    try:
        for leaf in added:
            leaf.requires_grad_()
        # Autograd's own thread would have neither this one's stream nor its modes.
        with torch.enable_grad(), torch.autograd.set_multithreading_enabled(False):
            yield
    finally:
        for leaf in added:
            leaf.requires_grad_(False)


class GradientInstance(Instance):
    def __init__(self, forward: Instance, is_strided: bool) -> None:
        super().__init__(forward.problem, forward.settings, forward.device)
        self._forward, self.function, self.held = forward, forward.function, forward.held
        self.is_strided = is_strided
        self.has_kinks = False
        described = {one["name"]: one for one in forward.signature.tensors}
        returned = (described[name] for name in forward.signature.returned)
        self.outputs = {one["name"]: one for one in returned if "float" in one["dtype"]}
        self.inputs = forward.differentiable_inputs()
        parameters = (name for name, one in self.held.items() if isinstance(one, torch.nn.Parameter))
        self.parameters = [
            name for name in parameters if is_real(self.held[name]) and name in forward.signature.held_names
        ]
        self.unchecked: set[str] = set()

    @property
    def forward(self) -> Instance:
        return self._forward

    def held_values(self) -> Tensors:
        return self.forward.held_values()

    def has_structure(self, name: str) -> bool:
        return self.forward.has_structure(name)

    def draw_inputs(self, number: int) -> Tensors:
        tensors = self.forward.draw_inputs(number)
        for name, output in self.outputs.items():
            cotangent = torch.randn(output["extents"], device=self.device).to(getattr(torch, output["dtype"]))
            tensors[f"grad {name}"] = strided(cotangent) if self.is_strided else cotangent
        return tensors

    def arguments(self, tensors: Mapping[str, torch.Tensor]) -> list[Any]:
        return [tensors]

    @property
    def gradient_names(self) -> list[str]:
        parameters = (self.forward.signature.held_names[name] for name in self.parameters)
        return [f"grad {name}" for name in (*self.inputs, *parameters)]

    def name_outputs(self, count: int, taken: list[str]) -> list[str]:
        return [*self.outputs, *(name for name in self.gradient_names if name not in self.unchecked)]

    def least_tolerances(self) -> dict[str, Tolerance]:
        return dict.fromkeys(self.gradient_names, TOLERANCE_AT_KINKS) if self.has_kinks else {}

    def calling(self, own_names: Mapping[str, str] | None = None) -> Callable[[Function], Function]:
        return lambda function: partial(self._differentiate, function, own_names)

    def _run_forward(self, function: Function, tensors: Tensors) -> Tensors:
        try:
            results = self.forward.leaves(function(*self.forward.arguments(tensors)))
        except (RuntimeError, TypeError) as error:  # as with out=, which autograd refuses
            raise Unsupported(f"{NO_BACKWARD}: {str(error).splitlines()[0]}") from None
        named = dict(zip(self.forward.signature.returned, results, strict=True))
        return {name: named[name] for name in self.outputs}

    def _differentiate(
        self, function: Function, own_names: Mapping[str, str] | None, given: Tensors
    ) -> list[torch.Tensor]:
        names = [own_names.get(name) if own_names is not None else name for name in self.parameters]
        held = find_tensors(function, self.device)
        inputs = {name: given[name].detach() for name in self.inputs}
        leaves = [*inputs.values(), *(held[name] for name in names if name)]
        with recording(leaves):
            outputs = self._run_forward(function, {**given, **inputs})
            recorded = {name: output for name, output in outputs.items() if output.requires_grad}
            if not recorded:
                raise Unsupported(NO_BACKWARD)
            if None in names:
                raise Unsupported(f"none of its tensors stands for {self.parameters[names.index(None)]}")
            if own_names is None:
                self.has_kinks = has_kinks(list(recorded.values()))
            gradients = backward(recorded, leaves, given)
        if all(gradient is None for gradient in gradients[: len(inputs)]):
            raise Unsupported(NO_BACKWARD)
        return [output.detach() for output in outputs.values()] + [
            torch.zeros_like(leaf) if gradient is None else gradient
            for name, leaf, gradient in zip(self.gradient_names, leaves, gradients, strict=True)
            if name not in self.unchecked
        ]


def backward(outputs: Tensors, leaves: list[torch.Tensor], given: Tensors) -> tuple[torch.Tensor | None, ...]:
    cotangents = [given[f"grad {name}"] for name in outputs]
    try:
        return torch.autograd.grad(list(outputs.values()), leaves, cotangents, allow_unused=True)
    except RuntimeError as error:
        if isinstance(error, NotImplementedError) or re.search(
            "no autograd formula|not implemented", str(error)
        ):
            raise Unsupported(NO_BACKWARD) from None
        raise


def gradient_oracle(forward: Instance, is_strided: bool) -> Oracle:
    """Leaves out a gradient that cancels, as a bias's does before a batch norm: it is only rounding noise."""
    instance = GradientInstance(forward, is_strided)
    try:
        answer = Oracle(instance).answer(instance.draw(0))
    except (RuntimeError, Unsupported) as error:
        raise Unsupported(f"its reference gives no gradients: {str(error).splitlines()[0]}") from None
    for name in instance.gradient_names:
        if answer.tolerances.get(name, Tolerance()).rel_l2 > 1 or not answer.expected[name].any():
            instance.unchecked.add(name)
    del instance.signature
    return Oracle(instance)
