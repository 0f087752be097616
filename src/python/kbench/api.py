"""The ways to run a function. docs/package.md lists their keywords, which are the flags' names."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from . import _library
from ._job import Function, Job, own_keywords
from ._tracing.results import Trace
from .errors import Error, Unsupported, UsageError, WrongResult
from .results import Result, Row, join_results


def _single_row(job: Job) -> Row:
    for keyword in ("timer", "cache"):
        if len(job.flags.get(keyword, ())) > 1:
            raise UsageError(f"this gives one row, so it takes one {keyword}: kbench.sweep takes several")
    result, exception = job.run()
    first, *others = Result(result).rows
    row = next((one for one in (first, *others) if one.status != "ok"), first)
    if row.status == "ok":
        if others:
            first.forward_backward, first.backward = others
            first._result = result
        return first
    if row.status == "crashed" and exception:
        raise exception
    error = {"wrong": WrongResult, "unsupported": Unsupported}.get(row.status, Error)(row.message)
    error.row = row
    raise error


def bench(function: Function, reference: Function, /, *arguments: Any, **keywords: Any) -> Row:
    """Checks `function(*arguments)` against `reference` in fp64, and times it against the baseline.

    The baseline is `reference`, unless `baseline=` gives another function, "torch_compile" or "best".
    With `backward=True`, the row's `forward_backward` and `backward` are the rows of those passes.
    Tensors are copied, and never changed. Raises WrongResult.
    """
    __tracebackhide__ = True
    return _single_row(Job.of({None: function}, reference, arguments, keywords))


def check(function: Function, reference: Function, /, *arguments: Any, **keywords: Any) -> Row:
    """As `bench`, but times nothing."""
    __tracebackhide__ = True
    return bench(function, reference, *arguments, **{**keywords, "check_only": True})


def time(function: Function, /, *arguments: Any, **keywords: Any) -> Row:
    """Times `function(*arguments)` alone. With no reference, the row says that it is unchecked."""
    __tracebackhide__ = True
    return _single_row(Job.of({None: function}, None, arguments, keywords))


def _values_of(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise UsageError(f"{name} has no values")
    return values


def sweep(
    functions: Function | Mapping[str, Function],
    reference: Function,
    make_inputs: Callable[..., Any],
    /,
    **keywords: Any,
) -> Result:
    """As `bench`, for each function on `make_inputs(**dims)` at each point of a grid.

    A keyword that is a parameter of `make_inputs` gives a dimension's values. A row that fails raises
    nothing, and has its `status` and `message`.
    """
    parameters = inspect.signature(make_inputs).parameters
    takes_any = any(one.kind == one.VAR_KEYWORD for one in parameters.values())
    options = {*own_keywords(), *_library.call("keywords", {})}
    grid = {
        name: _values_of(name, keywords.pop(name))
        for name in list(keywords)
        if name in parameters or (takes_any and name not in options)
    }
    named: dict[str | None, Function] = {**functions} if isinstance(functions, Mapping) else {None: functions}  # type: ignore[dict-item]
    if not named:
        raise UsageError("there is no function to sweep")
    jobs = {}
    for values in itertools.product(*grid.values()):
        dims = dict(zip(grid, values, strict=True))
        job = Job.of(named, reference, (), {**keywords, "inputs": partial(make_inputs, **dims)}, dims)
        jobs[job.shape] = job
    result = join_results([job.run()[0] for job in jobs.values()])
    return Result(_library.call("rank", {"result": result.to_dict()}))


def trace(model: Function, /, *arguments: Any, **keywords: Any) -> Trace:
    """Runs `model(*arguments, **keywords)` a few times, and ranks its operations and modules by time."""
    from ._tracing.ranking import trace_model
    from ._tracing.running import Subject

    return trace_model(Subject(model, arguments, keywords))
