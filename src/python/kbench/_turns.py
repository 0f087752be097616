"""Lets pytest-xdist's workers share a GPU: any number may test at once, but one that times is alone."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path


class Turns:
    def __init__(self, folder: Path) -> None:
        self.gpu = (folder / "gpu").open("a")
        # Held while waiting for the GPU, so that a stream of tests cannot keep it from one that times.
        self.queue = (folder / "queue").open("a")

    def _take(self, mode: int) -> None:
        fcntl.flock(self.gpu, fcntl.LOCK_UN)
        fcntl.flock(self.queue, fcntl.LOCK_EX)
        try:
            fcntl.flock(self.gpu, mode)
        finally:
            fcntl.flock(self.queue, fcntl.LOCK_UN)

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        self._take(fcntl.LOCK_SH)
        try:
            yield
        finally:
            fcntl.flock(self.gpu, fcntl.LOCK_UN)

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """Inside `shared`."""
        self._take(fcntl.LOCK_EX)
        try:
            yield
        finally:
            self._take(fcntl.LOCK_SH)

    def close(self) -> None:
        self.gpu.close()
        self.queue.close()
