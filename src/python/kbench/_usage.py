"""Tells a worker's parent which files the user's code uses, and when it is importing.

--resume and --watch need the files, and --timeout leaves out the time.
"""

import builtins
import contextlib
import io
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from . import _library
from ._sources import is_installed

# Their files are many, and are no part of an artifact.
FRAMEWORKS = sys.stdlib_module_names | {"torch", "triton", "sympy", "mpmath", "numpy", "networkx", "kbench"}

_worker_pid: int | None = None
_import_depth = 0


def tell_parent(**message: object) -> None:
    if os.getpid() == _worker_pid:
        _library.call("tell_parent", message)


def note_file(path: str | Path) -> None:
    tell_parent(file=os.path.abspath(path).encode(errors="replace").decode())


@contextlib.contextmanager
def importing() -> Iterator[None]:
    global _import_depth
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _import_depth += 1
    if _import_depth == 1:
        tell_parent(importing=True)
    try:
        yield
    finally:
        _import_depth -= 1
        if _import_depth == 0:
            tell_parent(importing=False)


@contextlib.contextmanager
def noting_reads(folder: Path) -> Iterator[None]:
    """Of the files under `folder` that are only read, as an extension's sources are."""
    real_open = io.open
    written: set[Path] = set()

    def noting_open(file: Any, mode: str = "r", *arguments: Any, **keywords: Any) -> Any:
        if isinstance(file, str | Path) and (path := Path(file).absolute()).is_relative_to(folder):
            is_cache = any(part.startswith(".") for part in path.relative_to(folder).parts)
            if set(mode) & set("wax+"):
                written.add(path)
            elif not (path in written or is_cache or is_installed(str(path))):
                note_file(path)
        return real_open(file, mode, *arguments, **keywords)

    builtins.open = io.open = noting_open
    try:
        yield
    finally:
        builtins.open = io.open = real_open


class ReportingLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        if is_installed(self.path):
            return super().get_code(fullname)
        # Cached bytecode goes by whole seconds and size, so it misses a quick edit.
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        with importing():
            super().exec_module(module)


class ReportingFinder:
    """Stands first, and asks the other finders."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in others if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            spec.loader = ReportingLoader(name, spec.origin)
        if name.partition(".")[0] in FRAMEWORKS:
            return spec
        if spec and spec.origin and spec.has_location:
            note_file(spec.origin)
        elif spec is None and path is None and not is_installed(sys.path[-1] + "/"):
            note_file(Path(sys.path[-1], f"{name}.py"))  # a helper that is yet to be written
        return spec


def report_usage() -> None:
    global _worker_pid
    _worker_pid = os.getpid()
    PathFinder.invalidate_caches()  # the server's are from before the latest save
    sys.meta_path.insert(0, ReportingFinder())
