"""How a request can fail. Any other exception ends its row as `crashed`, with its traceback."""

import sys
import traceback

# Of modules whose package has another name. Theirs on PyPI is somebody else's.
PACKAGES = {"cutlass": "nvidia-cutlass-dsl", "cuda": "cuda-python", "cuda.tile": "cuda-tile"}


class UsageError(Exception):
    """A bad file or flag."""


class Unsupported(Exception):
    """This row cannot run here."""


class CheckFailure(Exception):
    """The implementation is wrong."""


def describe_failure(error: BaseException) -> dict[str, str]:
    if isinstance(error, UsageError | Unsupported | CheckFailure):
        return {"kind": type(error).__name__, "message": str(error)}
    if isinstance(error, ModuleNotFoundError):
        module = error.name or ""
        package = PACKAGES.get(module, module.partition(".")[0])
        advice = f"install it with `{sys.executable} -m pip install {package}`, or choose another --python"
        return {"kind": "Unsupported", "message": f"Python has no module {error.name}: {advice}"}
    if type(error).__name__ == "OutOfMemoryError":
        return {"kind": "Unsupported", "message": ". ".join(str(error).split(". ")[:3])}
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals["__name__"].startswith(f"{__package__}."):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames)
    if type(error).__name__ == "AcceleratorError":
        lines[-1] = lines[-1].partition("\n")[0]  # the rest is the same advice for every error
    return {"kind": "DeviceFault", "message": "an exception in Python\n" + "".join(lines).rstrip()}
