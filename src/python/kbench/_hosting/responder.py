"""The two C functions through which the harness calls a Session."""

import ctypes
import json
import sys
from typing import Any

from .._failures import describe_failure
from .._library import Callbacks, Json, Launch, Request
from ..errors import Error
from .session import Session

# The harness's destructors make these, so they are served whatever has happened.
TIDYING = ("unbind", "end_row")


class Responder:
    """Both functions return the address of a JSON reply, valid until the next. A good launch has none."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.reply = ctypes.create_string_buffer(0)
        self.callbacks = Callbacks(Request(self.request), Launch(self.launch))
        self.latest_exception: BaseException | None = None
        # Once this is set every request fails, which is how a run in the caller's process is ended.
        self.abandoned_by: BaseException | None = None
        self.can_raise = False

    def answer(self, reply: Json) -> int:
        self.reply = ctypes.create_string_buffer(json.dumps(reply).encode())
        return ctypes.addressof(self.reply)

    def fail(self, error: BaseException) -> int:
        self.can_raise = False
        if self.session.live and not isinstance(error, Exception):
            self.abandoned_by = error
        failure = describe_failure(error)
        if self.session.live and (
            failure["kind"] in ("DeviceFault", "UsageError") or not isinstance(error, Error)
        ):
            self.latest_exception = error
        return self.answer({"failure": failure})

    def serve(self, name: str, arguments: Json) -> Any:
        if name not in TIDYING:
            if self.abandoned_by:
                raise self.abandoned_by
            self.can_raise = True
        answer = getattr(self.session, name)(**arguments)
        self.can_raise = False
        return answer

    def request(self, text: bytes) -> int:
        try:
            return self.answer({"answer": self.serve(*json.loads(text))})
        except BaseException as error:
            return self.fail(error)
        finally:
            if not self.session.live:
                sys.stdout.flush()

    def launch(self, handle: int) -> int | None:
        try:
            if self.abandoned_by:
                raise self.abandoned_by
            self.can_raise = True
            self.session.launch(handle)
            self.can_raise = False
        except BaseException as error:
            return self.fail(error)
        return None
