"""A problem's backward pass as a problem of its own: cotangents are inputs, and gradients are outputs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from .._hosting.holdings import Function, Tensors, Transform, find_tensors, unchanged
from .._hosting.memory import duplicate, values_restored
from .._library import Json
from ..errors import Unsupported, WrongResult
from .autograd_calls import NO_BACKWARD, Graph
from .instance import Instance
from .layouts import is_real, with_strides
from .oracle import Oracle
from .tolerances import Tolerance
from .work import WorkCounter, address_of

# Autograd's nodes whose derivative jumps, as ReLU's does at 0.
KINKS = re.compile("Relu|Prelu|Elu|Threshold|Hard|Abs|Clamp|Max|Min|Am(ax|in)|Topk|Sort|Median|shrink|Margin")
# There a rounding error changes single elements of a gradient wholly, so only its norm can be held.
TOLERANCE_AT_KINKS = Tolerance(rel_l2=0.02, element=1e6)


@dataclass
class Differentiation:
    """gradient_check.cpp puts these among a row's dimensions."""

    is_backward_alone: bool
    has_all_inputs: bool  # otherwise only those that have requires_grad
    has_strided_cotangent: bool

    @staticmethod
    def split_from(dims: Json) -> tuple[Json, "Differentiation | None"]:
        if ".pass" not in dims:
            return dims, None
        own = {name: value for name, value in dims.items() if not name.startswith(".")}
        return own, Differentiation(
            dims[".pass"] == "backward", dims[".all_inputs"], dims[".strided_cotangent"]
        )


def strided(values: torch.Tensor) -> torch.Tensor:
    """Column-major, and with a gap after each element, so that no shape is contiguous by chance."""
    return with_strides(values, [2 * values.shape[:axis].numel() for axis in range(values.dim())])


class GradientInstance(Instance):
    """The forward pass and the backward pass in each call."""

    def __init__(self, forward: Instance, differentiation: Differentiation) -> None:
        super().__init__(forward.problem, forward.settings, forward.device)
        self._forward, self.function, self.held = forward, forward.function, forward.held
        self.is_checked = forward.is_checked
        self.differentiation = differentiation
        signature = forward.signature
        described = {one["name"]: one for one in signature.tensors}
        self.outputs = {
            name: described[name] for name in signature.returned if "float" in described[name]["dtype"]
        }
        self.asking = forward.differentiable_inputs()
        real = [
            name
            for name in signature.named("input", "weight")
            if name not in signature.held_names.values()
            and re.fullmatch(r"b?float(16|32|64)", described[name]["dtype"])
        ]
        self.inputs = [
            name for name in real if name in self.asking or differentiation.has_all_inputs or not self.asking
        ]
        self.parameters = {
            own: name
            for own, name in signature.held_names.items()
            if isinstance(self.held[own], torch.nn.Parameter) and is_real(self.held[own])
        }
        # What the reference's own calls have shown.
        self.has_kinks = False
        self.unused: set[str] = set()
        self.left_out: set[str] = set()

    @property
    def forward(self) -> Instance:
        return self._forward

    def held_values(self) -> Tensors:
        return self.forward.held_values()

    def stated(self, name: str) -> Any:
        return self.forward.stated(name) if name == "input_range" else None

    def has_structure(self, name: str) -> bool:
        return not name.startswith("grad ") and self.forward.has_structure(name)

    def draw_inputs(self, number: int) -> Tensors:
        tensors = self.forward.draw_inputs(number)
        for name, output in self.outputs.items():
            values = torch.randn(output["extents"], device=self.device).to(getattr(torch, output["dtype"]))
            tensors[f"grad {name}"] = (
                strided(values) if self.differentiation.has_strided_cotangent else values
            )
        return tensors

    def arguments(self, tensors: Mapping[str, torch.Tensor]) -> list[Any]:
        return [tensors]

    @property
    def gradient_names(self) -> list[str]:
        names = (f"grad {name}" for name in (*self.inputs, *self.parameters.values()))
        return [name for name in names if name not in self.left_out]

    def name_outputs(self, count: int, taken: list[str]) -> list[str]:
        return [*self.outputs, *self.gradient_names]

    def least_tolerances(self) -> dict[str, Tolerance]:
        return dict.fromkeys(self.gradient_names, TOLERANCE_AT_KINKS) if self.has_kinks else {}

    def calling(
        self, own_names: Mapping[str, str] | None = None, optimise: Transform = unchanged
    ) -> Transform:
        def differentiating(function: Function) -> Function:
            return self.call_of(
                Side(self, optimise(function), find_tensors(function, self.device), own_names)
            )

        return differentiating

    def call_of(self, side: "Side") -> Function:
        def call(given: Tensors) -> list[torch.Tensor]:
            graph = side.record(given)
            return [output.detach() for output in graph.outputs.values()] + side.gradients(graph, given)

        return call


class BackwardInstance(GradientInstance):
    """Only the first call on a copy has the forward pass, so each copy has saved tensors of its own."""

    updates_state = False

    def is_constant(self, name: str) -> bool:
        return not name.startswith("grad ")

    def has_structure(self, name: str) -> bool:
        return self.is_constant(name)

    def name_outputs(self, count: int, taken: list[str]) -> list[str]:
        return self.gradient_names

    def call_of(self, side: "Side") -> Function:
        graphs: list[Graph] = []
        state = self.forward.signature.named("state")

        def call(given: Tensors) -> list[torch.Tensor]:
            if not graphs:
                # What the forward pass updates is no result of this row.
                copied = {name: duplicate(one) if name in state else one for name, one in given.items()}
                with values_restored(
                    one for one in side.held.values() if not isinstance(one, torch.nn.Parameter)
                ):
                    graphs.append(side.record(copied))
                if side.own_names is not None:
                    graphs[0].require_repeatable(given)
            return side.gradients(graphs[0], given, keeps_graph=True)

        return call

    def call_counted(self, function: Function, arguments: list[Any], counter: WorkCounter) -> Any:
        intermediate_bytes = [0]

        def note_saved(tensor: torch.Tensor) -> torch.Tensor:
            if address_of(tensor) not in counter.names:
                intermediate_bytes.append(tensor.nbytes)
            return tensor.detach()

        with torch.autograd.graph.saved_tensors_hooks(note_saved, lambda tensor: tensor):
            function(*arguments)
        counter.restart()
        result = function(*arguments)
        # A solution may save less than the reference, or read an input in its place. The least that it can do
        # without is taken to be one such tensor.
        inputs = {name: one.nbytes for name, one in arguments[0].items() if self.is_constant(name)}
        needed = min(max(intermediate_bytes), max(inputs.values(), default=0))
        if needed > max((counter.touched.get(name, 0) for name in inputs), default=0):
            counter.touched[max(inputs, key=inputs.__getitem__)] = needed
        return result


@dataclass
class Side:
    """The reference or a solution, on one copy of the tensors that it holds."""

    instance: GradientInstance
    function: Function
    held: Tensors
    own_names: Mapping[str, str] | None  # a solution's, for those of the reference

    def _parameters(self) -> Tensors:
        parameters = {}
        for theirs, name in self.instance.parameters.items():
            own = theirs if self.own_names is None else self.own_names.get(theirs)
            if own is None and f"grad {name}" not in self.instance.left_out:
                raise Unsupported(f"none of its tensors stands for {theirs}")
            if own is not None:
                parameters[name] = self.held[own]
        return parameters

    def record(self, given: Tensors) -> Graph:
        instance, forward = self.instance, self.instance.forward
        inputs = {name: given[name].detach() for name in instance.inputs}

        def run_forward() -> Tensors:
            results = forward.leaves(self.function(*forward.arguments({**given, **inputs})))
            named = dict(zip(forward.signature.returned, results, strict=True))
            return {name: named[name] for name in instance.outputs}

        leaves = {f"grad {name}": leaf for name, leaf in {**inputs, **self._parameters()}.items()}
        graph = Graph.record(leaves, run_forward)
        if self.own_names is None:
            instance.has_kinks = any(KINKS.search(node.name()) for node in graph.nodes())
        return graph

    def gradients(self, graph: Graph, given: Tensors, keeps_graph: bool = False) -> list[torch.Tensor]:
        gradients = graph.gradients(given, keeps_graph)
        missing = {name for name, gradient in gradients.items() if gradient is None}
        if self.own_names is None:
            self.instance.unused = missing
        elif missing - self.instance.left_out:
            self._refuse([name for name in self.instance.gradient_names if name in missing])
        return [
            torch.zeros_like(graph.leaves[name]) if (gradient := gradients[name]) is None else gradient
            for name in self.instance.gradient_names
        ]

    def _refuse(self, missing: list[str]) -> None:
        instance = self.instance
        of_inputs = [name for name in instance.inputs if f"grad {name}" in instance.gradient_names]
        lacking = [name for name in of_inputs if f"grad {name}" in missing]
        # With no gradient for any input, it is a kernel for inference, whatever PyTorch recorded round it.
        if (of_inputs and lacking == of_inputs) or missing == instance.gradient_names:
            raise Unsupported(NO_BACKWARD)
        if unasked := [name for name in lacking if name not in instance.asking]:
            if instance.asking:
                raise Unsupported(f"it gives no grad {unasked[0]}")
            raise WrongResult(
                f"gives no grad {unasked[0]}; if it needs none, give requires_grad to the inputs that do"
            )
        raise WrongResult(f"gives no {missing[0]}")


def gradient_oracle(forward: Instance, differentiation: Differentiation) -> Oracle:
    """Leaves out a gradient that cancels, as a bias's does before a batch norm: it is only rounding noise."""
    if forward.signature.unordered:
        raise Unsupported("the results of topk(sorted=False) have no order to pair cotangents by: sort them")
    instance = (BackwardInstance if differentiation.is_backward_alone else GradientInstance)(
        forward, differentiation
    )
    try:
        given = instance.draw(0)
        answer = Oracle(instance).answer(given) if instance.is_checked else None
    except (RuntimeError, Unsupported) as error:
        raise Unsupported(f"its reference gives no gradients: {str(error).splitlines()[0]}") from None
    instance.left_out = instance.unused | {
        name
        for name in instance.gradient_names
        if answer and (answer.tolerances.get(name, Tolerance()).rel_l2 > 1 or not answer.expected[name].any())
    }
    if not instance.gradient_names:
        raise Unsupported("its reference's gradients are all zero")
    del instance.signature
    return Oracle(instance)
