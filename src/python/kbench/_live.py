"""Runs a job's rows in this process, and leaves the process as it was."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType

import torch

from . import _library
from ._hosting.responder import Responder
from ._hosting.session import Session
from ._job import Job
from ._library import Json
from ._problems.live import LiveProblem


@contextlib.contextmanager
def interrupts_held(responder: Responder) -> Iterator[None]:
    """Ctrl-C stops the user's code at once, and kbench's own at its next request, so that it can tidy."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or usual is not signal.default_int_handler:
        yield
        return

    def interrupt(number: int, frame: FrameType | None) -> None:
        responder.abandoned_by = KeyboardInterrupt()
        is_own = frame is None or frame.f_globals.get("__name__", "").startswith("kbench.")
        if responder.can_raise and not is_own:
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def run_here(job: Job, activity_file: str | None = None) -> tuple[Json, BaseException | None]:
    problem = LiveProblem(job)
    name = job.options.name or job.kernel_name()
    request = {
        "ordinal": problem.device.index if problem.device.type == "cuda" else -1,
        "keywords": job.flags,
        "problem": {
            "format": "live",
            "name": name,
            "given": "Python",
            "dims": {},
            "shapes": [],
            "is_checked": job.reference is not None,
            "declares_range": job.options.input_range is not None,
        },
        "functions": [{"form": "live", "name": one, "problem": name} for one in job.functions],
        "impls": job.impls,
        "baseline": job.baseline,
        "shape": job.shape or problem.shape_name,
        "dims": job.row_dims,
        "is_isolated": job.options.isolate,
        "command": [word.encode(errors="replace").decode() for word in sys.orig_argv],
        "repro": "",
        **({"activity_file": activity_file} if activity_file else {}),
    }
    session = Session(problem)
    responder = Responder(session)
    on_device = (
        torch.cuda.device(problem.device) if problem.device.type == "cuda" else contextlib.nullcontext()
    )
    with interrupts_held(responder), on_device:
        try:
            result = _library.call("run", request, responder.callbacks)
        except Exception:
            if responder.abandoned_by is None:
                raise
        finally:
            session.close()
    if responder.abandoned_by:
        raise responder.abandoned_by
    return result, responder.latest_exception
