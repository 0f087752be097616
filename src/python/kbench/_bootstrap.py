"""Makes the embedded sources importable, and runs the `main` of one of them."""

import importlib
import importlib.abc
import importlib.machinery
import json
import sys
from pathlib import Path
from types import ModuleType


class EmbeddedSources(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        return (
            importlib.machinery.ModuleSpec(name, self, is_package="." not in name)
            if name in self.sources
            else None
        )

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), module.__dict__)


def start(sources_path: str, module: str, *arguments: str) -> None:
    sys.meta_path.insert(0, EmbeddedSources(json.loads(Path(sources_path).read_text(encoding="utf-8"))))
    importlib.import_module(f"kbench_bridge.{module}").main(*arguments)
