"""The function of a solution.json, imported or compiled."""

import hashlib
import importlib.util
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .errors import Unsupported
from .sources import run_module

Json = dict[str, Any]

COMPILED_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")

# PyTorch takes a build that it has tried for one that it has done.
_failed_builds: dict[Path, Exception] = {}


def unpack(solution: Json, cache: Path) -> Path:
    """Into a folder named by the contents, where an extension's build is kept too."""
    folder = cache / f"solution_{hashlib.sha256(json.dumps(solution).encode()).hexdigest()[:16]}"
    for source in solution["sources"]:
        path = (folder / source["path"]).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise Unsupported(f"its source {source['path']} lies outside its own folder")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f"{path.name}.{os.getpid()}")
            partial.write_text(source["content"], encoding="utf-8")
            partial.replace(path)
    return folder


def nvidia_packages() -> list[Path]:
    """Where pip puts cuDNN and the like."""
    spec = importlib.util.find_spec("nvidia")
    roots = spec.submodule_search_locations if spec else None
    return [
        folder
        for root in roots or []
        for folder in Path(root).iterdir()
        if not re.fullmatch(r"cu\d+|cuda_.*", folder.name)
    ]


def link_flag(flag: str) -> str:
    """pip's libraries have only their versioned names."""
    if not flag.startswith("-l"):
        return flag
    return str(
        next(
            (path for package in nvidia_packages() for path in package.glob(f"lib/lib{flag[2:]}.so.*")), flag
        )
    )


def compile_extension(solution: Json, folder: Path) -> Any:
    from torch.utils import cpp_extension

    if folder in _failed_builds:
        raise _failed_builds[folder]
    if (solution["spec"].get("binding") or "torch") != "torch":
        raise Unsupported(
            f"its binding is {solution['spec']['binding']}, and kbench builds only torch extensions"
        )
    options = solution["spec"].get("compile_options") or {}
    includes = [folder, *(package / "include" for package in nvidia_packages())]
    if cutlass := os.environ.get("CUTLASS_DIR"):
        includes += [Path(cutlass, "include"), Path(cutlass, "tools/util/include")]
    try:
        return cpp_extension.load(
            folder.name,
            [
                str(folder / one["path"])
                for one in solution["sources"]
                if one["path"].endswith(COMPILED_SUFFIXES)
            ],
            extra_cflags=options.get("cflags", []),
            extra_cuda_cflags=options.get("cuda_cflags", ["-O3", "--use_fast_math"]),
            extra_ldflags=[
                f"-L{cpp_extension.CUDA_HOME}/lib64/stubs",
                *map(link_flag, options.get("ld_flags", ["-lcuda"])),
            ],
            extra_include_paths=[str(path) for path in includes if path.is_dir()],
            with_cuda=True,
        )
    except RuntimeError as error:
        missing = re.search(r"fatal error: (\S+): No such file", str(error))
        advice = "install it (for CUTLASS, set CUTLASS_DIR)"
        _failed_builds[folder] = (
            Unsupported(f"it needs the header {missing[1]}: {advice}") if missing else error
        )
        raise _failed_builds[folder] from None


def load_solution(solution: Json, cache: Path) -> Callable[..., Any]:
    folder = unpack(solution, cache)
    file, _, function = solution["spec"]["entry_point"].partition("::")
    if file.endswith(".py"):
        sys.path.insert(0, str(folder))
        module = run_module((folder / file).read_text(encoding="utf-8"), str(folder / file))
    else:
        module = compile_extension(solution, folder)
    entry: Callable[..., Any] = getattr(module, function)
    return entry
