"""What one call of the API asks for, with its functions named. Nothing here imports PyTorch."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from ._library import Json
from .errors import UsageError

Function = Callable[..., Any]

BUILT_IN_BASELINES = ("torch_eager", "torch_compile", "best")


@dataclass
class Options:
    """The keywords that Python handles. The harness takes the others."""

    baseline: Function | str | None = None
    inputs: Callable[[], Any] | None = None
    name: str | None = None
    isolate: bool = False
    flops: float | Callable[..., float] | None = None
    bytes: float | Callable[..., float] | None = None
    input_range: tuple[float, float] | None = None


def own_keywords() -> list[str]:
    return [one.name for one in fields(Options)]


def name_of(function: Function, unnamed: str, taken: Mapping[str, object]) -> str:
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__name__", type(function).__name__)
    if not name.isidentifier() or name in taken or name in BUILT_IN_BASELINES:
        name = unnamed
    while name in taken:
        name += "_"
    return name


def as_flag(keyword: str, value: Any) -> Any:
    if keyword in ("timer", "cache"):
        return value.split(",") if isinstance(value, str) else list(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if isinstance(value, bool) else str(value)


def as_dimension(value: Any) -> bool | int | float | str:
    value = value.item() if hasattr(value, "item") else value  # a number of NumPy's
    return value if isinstance(value, bool | int | float) else str(value).removeprefix("torch.")


@dataclass
class Job:
    reference: Function | None
    arguments: tuple[Any, ...]
    options: Options
    flags: Json
    dims: Json
    functions: dict[str, Function] = field(default_factory=dict)
    impls: list[str] = field(default_factory=list)
    baseline: str = ""

    @staticmethod
    def of(
        functions: Mapping[str | None, Function],
        reference: Function | None,
        arguments: tuple[Any, ...],
        keywords: Json,
        dims: Json | None = None,
    ) -> "Job":
        """A function whose key is None goes by its own name."""
        own = {name: value for name, value in keywords.items() if name in own_keywords()}
        flags = {
            name: as_flag(name, value)
            for name, value in keywords.items()
            if name not in own and value is not None
        }
        job = Job(reference, arguments, Options(**own), flags, dims or {})
        for function in (*functions.values(), *([] if reference is None else [reference])):
            if not callable(function):
                raise UsageError(f"a {type(function).__name__} is no function: functions come before tensors")
        for name, function in functions.items():
            if name in BUILT_IN_BASELINES:
                raise UsageError(f"the name {name} is taken by a built-in baseline")
            job.functions[name or name_of(function, "mine", job.functions)] = function
        job.impls = list(job.functions)
        job.baseline = job._add_baseline()
        return job

    def _add_baseline(self) -> str:
        baseline = self.options.baseline
        if self.reference is None:
            if baseline is not None:
                raise UsageError("kbench.time takes no baseline: kbench.bench checks both sides of a speedup")
            return self.impls[0]
        if isinstance(baseline, str):
            if baseline not in (*BUILT_IN_BASELINES, *self.functions):
                known = ", ".join([*BUILT_IN_BASELINES, *self.functions])
                raise UsageError(f"unknown baseline '{baseline}': give a function, or one of {known}")
            self.impls = [name for name in self.impls if name != baseline] or self.impls
            return baseline
        if baseline is None:
            baseline, name = self.reference, name_of(self.reference, "reference", self.functions)
        else:  # torch.compile's wrapper has the reference's own name, which would hide what was timed
            name = name_of(baseline, "baseline", {**self.functions, self.kernel_name(): None})
        self.functions[name] = baseline
        return name

    def kernel_name(self) -> str:
        return name_of(
            self.functions[self.impls[0]] if self.reference is None else self.reference, "function", {}
        )

    @property
    def row_dims(self) -> Json:
        return {name: as_dimension(value) for name, value in self.dims.items()}

    @property
    def shape(self) -> str:
        """Empty without dimensions."""
        return "_".join(
            value if isinstance(value, str) else f"{name}{value}" for name, value in self.row_dims.items()
        )

    def run(self) -> tuple[Json, BaseException | None]:
        """The result, and the latest exception of the user's own code."""
        if self.options.isolate:
            from ._isolated import run_isolated

            return run_isolated(self), None
        from ._live import run_here

        return run_here(self)
