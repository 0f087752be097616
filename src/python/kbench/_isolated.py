"""isolate=True: a job in a process of its own, where a fault cannot end the caller's CUDA context."""

import io
import json
import linecache
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from ._job import Job
from ._library import Json
from .errors import Error, UsageError, WrongResult

GUARDING = "guarding: "  # as side.h has it


def rejit(function: Any, **options: Any) -> Any:
    import triton

    return triton.jit(function, **options)


def pickled(job: Job) -> bytes:
    try:
        import cloudpickle
    except ImportError:
        raise UsageError("isolate=True sends functions with cloudpickle: pip install cloudpickle") from None

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            # A Triton kernel holds locks and compiled code, so it goes as the function that it was made from.
            if type(value).__name__ == "JITFunction":
                kept = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
                return partial(rejit, **{name: getattr(value, name) for name in kept}), (value.fn,)
            if type(value).__name__ == "InterpretedFunction":
                return rejit, (value.fn,)
            return super().reducer_override(value)

    from ._hosting.switches import read_portable_switches

    # Triton reads a kernel's source, which a notebook keeps only in this cache.
    sources = {name: entry for name, entry in linecache.cache.items() if len(entry) == 4 and entry[1] is None}
    stream = io.BytesIO()
    pickle.dump((sys.path, sources), stream)
    try:
        Pickler(stream).dump((read_portable_switches(), job))
    except (TypeError, pickle.PicklingError) as error:
        raise UsageError(f"isolate=True cannot send these functions to another process: {error}") from error
    return stream.getvalue()


def run_isolated(job: Job) -> Json:
    with tempfile.TemporaryDirectory(prefix="kbench-") as folder:
        reply_path = Path(folder, "reply.json")
        command = [
            sys.executable,
            str(Path(__file__).with_name("_bootstrap.py")),
            "_isolated",
            str(reply_path),
        ]
        status = subprocess.run(command, input=pickled(job), check=False).returncode
        if not reply_path.exists():
            activity_path = Path(f"{reply_path}.activity")
            activity = activity_path.read_text(encoding="utf-8") if activity_path.exists() else ""
            if status == -signal.SIGSEGV and activity.startswith(GUARDING):
                raise WrongResult(activity.removeprefix(GUARDING))
            ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            raise Error(f"the isolated process {ending}")
        reply = json.loads(reply_path.read_text(encoding="utf-8"))
    if "failure" in reply:
        raise (UsageError if reply["is_usage"] else Error)(reply["failure"])
    return reply["result"]


def main(reply_path: str) -> None:
    from ._hosting.switches import apply_switches
    from ._live import run_here

    sys.path[:], sources = pickle.load(sys.stdin.buffer)
    linecache.cache.update(sources)
    switches, job = pickle.load(sys.stdin.buffer)
    apply_switches(switches)
    try:
        reply: Json = {"result": run_here(job, f"{reply_path}.activity")[0]}
    except Error as error:
        reply = {"failure": str(error), "is_usage": isinstance(error, UsageError)}
    Path(reply_path).write_text(json.dumps(reply), encoding="utf-8")
    sys.stdout.flush()
    os._exit(0)  # after a CUDA fault, an ordinary exit would crash
