"""A Python that hosts the harness, and the server that forks one for each artifact. See fork_server.h.

The server runs none of the user's code, and never starts CUDA.
"""

import atexit
import contextlib
import gc
import importlib
import os
import signal
import socket
import sys
import warnings
from pathlib import Path
from typing import NoReturn

from . import _library
from ._failures import describe_failure
from ._usage import report_usage

PARENT_FD = 3
OLDEST_TORCH = "2.7"


def import_frameworks(on_cpu: bool) -> None:
    # As if its environment were active: building an extension needs its ninja.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    # Otherwise importing inductor starts CUDA, which a fork cannot use.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    if on_cpu:
        os.environ.setdefault("TRITON_INTERPRET", "1")
    import torch

    if torch.__version__ < OLDEST_TORCH:
        raise ImportError(f"kbench needs PyTorch {OLDEST_TORCH} or later, and this is {torch.__version__}")
    importlib.import_module("._hosting.session", __package__)
    with contextlib.suppress(ImportError):
        import triton.runtime.cache

        # It hashes the whole compiler, which each worker would otherwise do again.
        if not on_cpu and hasattr(triton.runtime.cache, "triton_key"):
            triton.runtime.cache.triton_key()
    _library.library()


def serve_rows(on_cpu: bool) -> NoReturn:
    from ._hosting.interpreter import adapt_triton
    from ._hosting.responder import Responder
    from ._hosting.session import Session

    report_usage()
    if on_cpu:
        adapt_triton()
    status = _library.library().kbench_serve(Responder(Session()).callbacks)
    # Python's libraries do not survive the destructors of an ordinary exit after a CUDA fault.
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)


def fork_worker(parent: socket.socket, channel_fd: int, on_cpu: bool) -> None:
    """Through a middle process that ends at once, so that the worker becomes the parent's own child."""
    reader, writer = os.pipe()
    gc.freeze()  # so that no worker's collection walks, and so copies, all of PyTorch's objects
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the only threads are BLAS's, which expect it
        middle = os.fork()
    if middle == 0:
        if os.fork() != 0:
            os._exit(0)
        os.setsid()  # all that it starts ends with it
        os.write(writer, f"{os.getpid()}\n".encode())
        parent.detach()
        os.dup2(channel_fd, PARENT_FD)
        for fd in (channel_fd, reader, writer):
            os.close(fd)
        serve_rows(on_cpu)
    os.close(writer)
    os.waitpid(middle, 0)
    parent.sendall(os.read(reader, 32))
    os.close(reader)


def serve_forks(on_cpu: bool) -> None:
    parent = socket.socket(fileno=PARENT_FD)
    try:
        import_frameworks(on_cpu)
    except Exception as error:
        is_missing = isinstance(error, ModuleNotFoundError)
        cause = describe_failure(error)["message"] if is_missing else f"{sys.executable}: {error}"
        parent.sendall(cause.replace("\n", " ").encode(errors="replace") + b"\n")
        return
    parent.sendall(b"\n")
    while True:
        wanted, fds, _, _ = socket.recv_fds(parent, 1, 1)
        if not wanted:
            os._exit(0)
        if wanted == b"c":
            importlib.import_module("torch._inductor.compile_fx")
        fork_worker(parent, fds[0], on_cpu)
        os.close(fds[0])


def main(device: str, role: str = "rows") -> None:
    # Interrupts are the parent's to handle.
    for interrupt in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(interrupt, signal.SIG_IGN)
    if role == "forks":
        return serve_forks(device == "cpu")
    import_frameworks(device == "cpu")
    serve_rows(device == "cpu")
