"""The harness's C functions, which binding.cpp defines."""

import ctypes
import functools
import json
from pathlib import Path
from typing import Any

from .errors import Error, UsageError

Json = dict[str, Any]

# As the harness writes them.
SHORT_DTYPES = {
    "float32": "f32",
    "bfloat16": "bf16",
    "float16": "f16",
    "float64": "f64",
    "int32": "i32",
    "int64": "i64",
}

Request = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
Launch = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int64)


class Callbacks(ctypes.Structure):
    _fields_ = (("request", Request), ("launch", Launch))


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(Path(__file__).with_name("libkbench.so")))
    loaded.kbench_call.argtypes, loaded.kbench_call.restype = (ctypes.c_char_p, Callbacks), ctypes.c_char_p
    loaded.kbench_serve.argtypes = (Callbacks,)
    return loaded


def call(method: str, arguments: Json, callbacks: Callbacks | None = None) -> Any:
    request = json.dumps([method, arguments]).encode()
    reply = json.loads(library().kbench_call(request, callbacks or Callbacks()))
    if failure := reply.get("failure"):
        raise (UsageError if failure["is_usage"] else Error)(failure["message"])
    return reply["answer"]
