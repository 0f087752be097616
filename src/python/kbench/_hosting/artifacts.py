"""Loading a user's code into a world of its own."""

import contextlib
import fcntl
import hashlib
import importlib
import os
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from .._library import Json
from .._sources import forget_module, parse, run_module, top_level_sizes
from .._usage import importing, noting_reads
from .solutions import load_solution
from .switches import EXTENSIONS_FOLDER
from .worlds import World, registered_kernels


@contextlib.contextmanager
def own_extensions_folder(cache: Path, key: str) -> Iterator[None]:
    """Solutions often give their extensions one name. And a build that was killed leaves a lock for ever."""
    folder = cache / f"extensions_{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    os.environ[EXTENSIONS_FOLDER] = str(folder)
    folder.mkdir(parents=True, exist_ok=True)
    os.utime(folder)
    with (folder / "in_use").open("a") as in_use:
        fcntl.flock(in_use, fcntl.LOCK_EX)
        for stale in folder.glob("*/lock"):
            stale.unlink()
        yield


class Artifact:
    def __init__(self, spec: Json, world: World) -> None:
        self.spec = spec
        self.world = world
        self.own_sizes = top_level_sizes(parse(spec["text"], spec["path"])) if spec["form"] == "file" else {}
        self.kernels_before = registered_kernels()
        self.sizes: Json | None = None
        self.code: Any = None

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        """Round its import, and round the building of its model, where extensions compile too."""
        place = self.spec.get("path") or self.spec["module"]
        with (
            importing(),
            own_extensions_folder(Path(self.spec["cache"]), f"{place}{self.spec.get('defines') or ''}"),
            noting_reads(Path(place).absolute().parent),
        ):
            yield

    def load(self, changed_sizes: Json) -> Any:
        """It runs again only when --dims changes one of its own top-level numbers."""
        sizes = {name: size for name, size in changed_sizes.items() if name in self.own_sizes}
        if sizes == self.sizes:
            return self.code
        if isinstance(self.code, ModuleType):
            forget_module(self.code)
        self.code = self.sizes = None
        with self.loading():
            if self.spec["form"] == "solution":
                self.code = load_solution(self.spec["solution"], Path(self.spec["cache"]))
            elif self.spec["form"] == "module":
                self.code = importlib.import_module(self.spec["module"])
            else:
                self.code = run_module(
                    self.spec["text"], self.spec["path"], sizes, defines=self.spec.get("defines")
                )
        self.sizes = sizes
        return self.code
