"""One implementation on one row: its calls, and the results that they return."""

from dataclasses import dataclass
from typing import Any

import torch

from .errors import CheckFailure
from .implementations import Binder, Bound
from .memory import perturb_new_allocations, unowned
from .modules import Tensors
from .tf32 import Tf32


@dataclass
class Copy:
    bound: Bound
    written: Tensors
    returned: Any = None  # held until the next call, so that each copy's results have memory of their own
    has_returned: bool = False
    was_captured: bool = False


def require_fit(name: str, result: Any, written: Tensors) -> None:
    if name not in written:
        raise CheckFailure(f"returned {name}, which is none of {', '.join(written)}")
    # A subclass could put off its work until it is read.
    if type(result) not in (torch.Tensor, torch.nn.Parameter):
        raise CheckFailure(f"returned a {type(result).__name__} for {name}, and not a plain tensor")
    for aspect in ("dtype", "shape", "device"):
        found, wanted = getattr(result, aspect), getattr(written[name], aspect)
        if found != wanted:
            raise CheckFailure(f"returned {name} with the {aspect} {found}, and not {wanted}")


class Plan:
    def __init__(self, binder: Binder, pool: Any) -> None:
        """`pool` is for what captured calls allocate, and is None on the CPU."""
        self.binder = binder
        self.pool = pool
        self.tf32 = Tf32.current()
        self.copies: dict[int, Copy] = {}
        self.marks: list[dict[int, Tensors]] = []
        self.expected: dict[int, Tensors] = {}

    def bind(self, handle: int, tensors: Tensors, written: list[str]) -> None:
        """Calls it once, so that tuning, compiling and caching are over before any check or timing."""
        self.tf32.apply()
        bound = self.binder(tensors)
        bound.call()
        self.tf32 = Tf32.current()
        self.tf32.apply()
        self.copies[handle] = Copy(bound, {name: tensors[name] for name in written})

    def launch(self, copy: Copy) -> None:
        self.tf32.ensure()
        copy.returned = None
        copy.was_captured = self.pool is not None and torch.cuda.is_current_stream_capturing()
        if copy.was_captured:
            with torch.cuda.use_mem_pool(self.pool):
                copy.returned = copy.bound.call()
        else:
            copy.returned = copy.bound.call()
        copy.has_returned = True

    def _take_results(self, copy: Copy) -> Tensors:
        returned, copy.returned, copy.has_returned = copy.returned, None, False
        results = copy.bound.name_results(returned) if copy.bound.name_results else {}
        for name, result in results.items():
            require_fit(name, result, copy.written)
        return results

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
                if result.data_ptr() != copy.written[name].data_ptr():
                    copy.written[name].copy_(result)
