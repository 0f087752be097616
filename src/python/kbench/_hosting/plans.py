"""One implementation on one row: its calls, and the results that they return."""

from dataclasses import dataclass
from typing import Any

import torch

from .._library import Json
from .._problems.unordered import Unordered
from ..errors import WrongResult
from .allocations import AllocationPlan, PoisonedAllocations
from .compiler import Compiler, running_eagerly
from .holdings import Function, Tensors
from .implementations import Binder, Bound
from .memory import perturb_new_allocations, unowned
from .worlds import World


@dataclass
class Copy:
    tensors: Tensors
    roles: dict[str, str]
    bound: Bound | None = None  # until its first call
    returned: Any = None  # held until the next call, so that each copy's results have memory of their own
    has_returned: bool = False
    was_captured: bool = False

    @property
    def written(self) -> Tensors:
        return {name: one for name, one in self.tensors.items() if self.roles[name] in ("output", "state")}


def require_fit(name: str, result: Any, written: Tensors) -> None:
    if name not in written:
        raise WrongResult(f"returned {name}, which is none of {', '.join(written)}")
    # A subclass could put off its work until it is read.
    if type(result) not in (torch.Tensor, torch.nn.Parameter):
        raise WrongResult(f"returned a {type(result).__name__} for {name}, and not a plain tensor")
    for aspect in ("dtype", "shape", "device"):
        found, wanted = getattr(result, aspect), getattr(written[name], aspect)
        if found != wanted:
            raise WrongResult(f"returned {name} with the {aspect} {found}, and not {wanted}")


class Plan:
    def __init__(
        self, binder: Binder, world: World, pool: Any, compiler: Compiler | None, unordered: Unordered | None
    ) -> None:
        """`pool` is for what captured calls allocate, and is None on the CPU."""
        self.binder = binder
        self.world = world
        self.pool = pool
        self.compiler = compiler
        self.unordered = unordered
        self.copies: dict[int, Copy] = {}
        self.marks: list[dict[int, Tensors]] = []
        self.expected: dict[int, Tensors] = {}
        self.allocations: AllocationPlan | None = None
        self.poisons_next_call = False

    def _bind(self, copy: Copy) -> Bound:
        def call_on_new_values(function: Function) -> None:
            # The harness loads this copy again before it checks it.
            for name, tensor in copy.tensors.items():
                if copy.roles[name] == "input" and tensor.is_floating_point() and tensor.itemsize > 1:
                    tensor.mul_(0.75)
            self.binder.bind(function, copy.tensors).call()

        return self.binder.bind(
            self.binder.held.for_next_copy(copy.tensors, call_on_new_values), copy.tensors
        )

    def report(self) -> Json:
        """What is known only once it has run."""
        report = self.compiler.report() if self.compiler else {"details": {}, "warnings": []}
        return {**report, "on_failure": self.binder.held.describe_unmatched()}

    def launch(self, copy: Copy) -> None:
        if copy.bound is None:
            copy.bound = self._bind(copy)
        copy.returned = None
        copy.was_captured = self.pool is not None and torch.cuda.is_current_stream_capturing()
        if copy.was_captured:
            # Backward would run on autograd's own thread, which the pool does not cover.
            with torch.cuda.use_mem_pool(self.pool), torch.autograd.set_multithreading_enabled(False):
                copy.returned = copy.bound.call()
        elif self.poisons_next_call:
            self.poisons_next_call = False
            with running_eagerly(), PoisonedAllocations():
                copy.returned = copy.bound.call()
        else:
            copy.returned = copy.bound.call()
        copy.has_returned = True

    def _take_results(self, copy: Copy) -> Tensors:
        returned, copy.returned, copy.has_returned = copy.returned, None, False
        results = copy.bound.name_results(returned) if copy.bound and copy.bound.name_results else {}
        for name, result in results.items():
            require_fit(name, result, copy.written)
        return results

    def list_allocations(self) -> list[Json]:
        copy = next(iter(self.copies.values()))

        def call() -> Tensors:
            with running_eagerly():  # compiled code allocates out of sight
                self.launch(copy)
            return self._take_results(copy)

        self.allocations = AllocationPlan(call, self.binder.held.device)
        return [
            {"name": name, "bytes": size}
            for name, size in zip(self.allocations.names, self.allocations.sizes, strict=True)
        ]

    def mark(self) -> int:
        """The pool keeps its memory for the whole row, so a graph's results need no owner."""
        captured = {
            handle: copy for handle, copy in self.copies.items() if copy.has_returned and copy.was_captured
        }
        self.marks.append(
            {
                handle: {name: unowned(result) for name, result in self._take_results(copy).items()}
                for handle, copy in captured.items()
            }
        )
        return len(self.marks) - 1

    def forget(self) -> None:
        for copy in self.copies.values():
            copy.returned, copy.has_returned = None, False

    def expect(self, mark: int) -> None:
        self.forget()
        self.expected = self.marks[mark] if mark >= 0 else {}

    def collect(self) -> None:
        if self.pool is None:
            perturb_new_allocations(None)
        for handle, copy in self.copies.items():
            results = self._take_results(copy) if copy.has_returned else self.expected.get(handle, {})
            for name, result in results.items():
                if result.data_ptr() != copy.tensors[name].data_ptr():
                    copy.tensors[name].copy_(result)
            if self.unordered:
                self.unordered.sort_in_place(copy.tensors)
