"""torch.compile as a side of a row."""

import contextlib
import sys
from typing import Any

import torch

from .._library import Json
from .holdings import Function


def running_eagerly() -> contextlib.AbstractContextManager[Any]:
    """For a reference that is compiled itself. Asking for this must not be what imports dynamo."""
    return (
        torch.compiler.set_stance("force_eager")
        if "torch._dynamo" in sys.modules
        else contextlib.nullcontext()
    )


class Compiler:
    """Create it inside the side's own world, whose settings it changes."""

    def __init__(self, mode: str) -> None:
        # PyTorch's own CUDA graphs stay off: they cannot nest in the graph timer's, which does their job.
        self.options = {"max_autotune": True} if mode.startswith("max-autotune") else {}
        # Left to its heuristics, a small kernel's time varies twofold from one compile to the next.
        self.options["coordinate_descent_tuning"] = True
        self.graphs = 0
        self.breaks_before = self._breaks()

    @staticmethod
    def _breaks() -> int:
        return int(sum(torch._dynamo.utils.counters["graph_break"].values()))

    def _backend(self, graph: Any, inputs: list[Any]) -> Any:
        from torch._inductor.compile_fx import compile_fx

        self.graphs += 1
        return compile_fx(graph, inputs, config_patches=self.options)

    def __call__(self, function: Function) -> Function:
        torch._dynamo.config.recompile_limit = 64
        return torch.compile(function, dynamic=False, backend=self._backend)

    def report(self) -> Json:
        details = {"compiled_graphs": self.graphs, "graph_breaks": self._breaks() - self.breaks_before}
        return {
            "details": details,
            "warnings": [] if self.graphs else ["compiled nothing, so it ran eagerly"],
        }
