"""The two C functions through which a worker calls Python."""

import atexit
import ctypes
import json
import os
import sys
from pathlib import Path
from typing import Any

from .errors import describe_failure

Json = dict[str, Any]

Request = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
Launch = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int64)


class Worker:
    """Both functions return the address of a JSON reply, valid until the next. A good launch has none."""

    def __init__(self, setup: Json) -> None:
        self.setup = setup
        self.session: Any = None
        self.reply = ctypes.create_string_buffer(0)
        self.functions = (Request(self.request), Launch(self.launch))

    def answer(self, reply: Json) -> int:
        self.reply = ctypes.create_string_buffer(json.dumps(reply).encode())
        return ctypes.addressof(self.reply)

    def serve(self, name: str, arguments: Json) -> Any:
        if name == "exit":
            return atexit._run_exitfuncs()
        if self.session is None and name != "end_row":
            from .session import Session

            self.session = Session(self.setup["stream"], self.setup["settings"])
        return self.session and getattr(self.session, name)(**arguments)

    def request(self, text: bytes) -> int:
        try:
            return self.answer({"answer": self.serve(*json.loads(text))})
        except BaseException as error:
            return self.answer({"failure": describe_failure(error)})
        finally:
            sys.stdout.flush()

    def launch(self, handle: int) -> int | None:
        try:
            self.session.launch(handle)
        except BaseException as error:
            return self.answer({"failure": describe_failure(error)})
        return None


_worker: Worker


def main(setup_path: str) -> None:
    """Writes the two functions' addresses where the setup says."""
    global _worker
    setup = json.loads(Path(setup_path).read_text(encoding="utf-8"))
    sys.path[:] = setup["path"]
    # As if its environment were active: building an extension needs its ninja.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    if not setup["stream"]:
        os.environ.setdefault("TRITON_INTERPRET", "1")
    _worker = Worker(setup)
    addresses = (ctypes.c_void_p * 2).from_address(setup["functions"])
    addresses[:] = [ctypes.cast(function, ctypes.c_void_p).value for function in _worker.functions]
