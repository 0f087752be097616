"""Exceptions as the harness takes them. One that is not kbench's own ends its row as `crashed`."""

import sys
import traceback
from pathlib import Path

from .errors import Unsupported, UsageError, WrongResult

# Of modules whose package has another name. Theirs on PyPI is somebody else's.
PACKAGES = {
    "tvm_ffi": "apache-tvm-ffi",
    "cutlass": "nvidia-cutlass-dsl",
    "cuda": "cuda-python",
    "cuda.tile": "cuda-tile",
}
OWN_FRAMES = (f"{Path(__file__).parent}/", "<frozen importlib")


def users_traceback(error: BaseException) -> str:
    """Without kbench's own frames, unless there are no others."""
    summary = traceback.TracebackException.from_exception(error)
    users = [frame for frame in summary.stack if not frame.filename.startswith(OWN_FRAMES)]
    if users or isinstance(error, SyntaxError):
        summary.stack = traceback.StackSummary.from_list(users)
    lines = list(summary.format())
    if type(error).__name__ == "AcceleratorError":
        lines[-1] = lines[-1].partition("\n")[0]  # the rest is the same advice for every error
    return "".join(lines).rstrip()


def describe_failure(error: BaseException) -> dict[str, str]:
    if isinstance(error, UsageError | Unsupported | WrongResult):
        return {"kind": type(error).__name__, "message": str(error)}
    if isinstance(error, ModuleNotFoundError):
        module = error.name or ""
        package = PACKAGES.get(module, module.partition(".")[0])
        advice = f"install it with `{sys.executable} -m pip install {package}`, or choose another --python"
        return {"kind": "Unsupported", "message": f"Python has no module {error.name}: {advice}"}
    if type(error).__name__ == "OutOfMemoryError":
        return {"kind": "OutOfMemory", "message": ". ".join(str(error).split(". ")[:3])}
    return {"kind": "DeviceFault", "message": "an exception in Python\n" + users_traceback(error)}
