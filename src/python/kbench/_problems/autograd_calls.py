"""One side's calls in a backward row, on one copy of the tensors."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from .._hosting.holdings import Tensors
from .._hosting.memory import duplicate, same_bits
from ..errors import Unsupported

NO_BACKWARD = "it records no backward"


@contextlib.contextmanager
def recording(leaves: Tensors) -> Iterator[None]:
    added = [leaf for leaf in leaves.values() if not leaf.requires_grad]
    # Otherwise a compiled backward overwrites what the forward saved, and can run only once.
    compiler = sys.modules.get("torch._functorch.config")
    keeping_saved = compiler.patch(donated_buffer=False) if compiler else contextlib.nullcontext()
    try:
        for leaf in added:
            leaf.requires_grad_()
        # Autograd's own thread would have neither this one's stream nor its modes.
        with torch.enable_grad(), torch.autograd.set_multithreading_enabled(False), keeping_saved:
            yield
    finally:
        for leaf in added:
            leaf.requires_grad_(False)


@dataclass
class Graph:
    """What a forward pass has recorded."""

    leaves: Tensors  # by the names of their gradients
    outputs: Tensors

    @staticmethod
    def record(leaves: Tensors, forward: Callable[[], Tensors]) -> "Graph":
        try:
            with recording(leaves):
                graph = Graph(leaves, forward())
        except RuntimeError as error:
            if re.search("automatic differentiation|requires? grad|not differentiable", str(error)):
                raise Unsupported(f"{NO_BACKWARD}: {str(error).splitlines()[0]}") from None
            raise
        if not any(output.requires_grad for output in graph.outputs.values()):
            raise Unsupported(NO_BACKWARD)
        return graph

    def nodes(self) -> set[Any]:
        pending, seen = [output.grad_fn for output in self.outputs.values()], set()
        while pending:
            if (node := pending.pop()) is not None and node not in seen:
                seen.add(node)
                pending += [following for following, _ in node.next_functions]
        return seen

    def gradients(self, given: Tensors, keeps_graph: bool = False) -> dict[str, torch.Tensor | None]:
        recorded = {name: output for name, output in self.outputs.items() if output.requires_grad}
        try:
            with recording(self.leaves):
                gradients = torch.autograd.grad(
                    list(recorded.values()),
                    list(self.leaves.values()),
                    [given[f"grad {name}"] for name in recorded],
                    retain_graph=keeps_graph,
                    allow_unused=True,
                )
        except RuntimeError as error:
            if isinstance(error, NotImplementedError) or re.search(
                "no autograd formula|not implemented", str(error)
            ):
                raise Unsupported(NO_BACKWARD) from None
            if "donated buffers" in str(error):
                raise Unsupported(
                    "its backward was compiled to run only once: call torch.compiler.reset()"
                ) from None
            raise
        return dict(zip(self.leaves, gradients, strict=True))

    def require_repeatable(self, given: Tensors) -> None:
        """A custom backward may use what it saved as scratch, which is right as long as it runs only once."""

        def saved() -> list[torch.Tensor]:
            own = (node for node in self.nodes() if isinstance(node, torch.autograd.function.FunctionCtx))
            values = (value for node in own for value in (*node.saved_tensors, *vars(node).values()))
            return [value.detach() for value in values if isinstance(value, torch.Tensor) and value.numel()]

        before = [(tensor, duplicate(tensor)) for tensor in saved()]
        self.gradients(given, keeps_graph=True)
        if not all(same_bits(tensor, old) for tensor, old in before):
            raise Unsupported("its backward overwrites what its forward saved, so it cannot be timed alone")
