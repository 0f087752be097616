"""Checks kernels against a reference in fp64, and times them against a baseline on a cold cache.

    row = kbench.bench(mine, reference, x, w)

Importing this starts neither PyTorch nor CUDA.
"""

from ._tracing.results import Trace
from .api import bench, check, sweep, time, trace
from .errors import Error, Unsupported, UsageError, WrongResult
from .results import Result, Row, load

__all__ = [
    "Error",
    "Result",
    "Row",
    "Trace",
    "Unsupported",
    "UsageError",
    "WrongResult",
    "bench",
    "check",
    "load",
    "sweep",
    "time",
    "trace",
]
