"""The function of a solution.json, imported or compiled."""

import hashlib
import importlib.util
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .._sources import run_module
from ..errors import Unsupported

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
    os.utime(folder)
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


def binding_of(solution: Json) -> str:
    """SOL-ExecBench's default is torch. flashinfer-bench's, whose spec has one `language`, is tvm-ffi."""
    uses_torch = any("torch/" in source["content"] for source in solution["sources"])
    default = "tvm-ffi" if "language" in solution["spec"] and not uses_torch else "torch"
    return str(solution["spec"].get("binding") or default)


def compile_with_tvm_ffi(solution: Json, folder: Path) -> Any:
    import tvm_ffi.cpp
    from torch.utils.cpp_extension import CUDA_HOME

    paths = [
        str(folder / one["path"]) for one in solution["sources"] if one["path"].endswith(COMPILED_SUFFIXES)
    ]
    cuda_files = [path for path in paths if path.endswith(".cu")]
    return tvm_ffi.cpp.load(
        folder.name,
        cpp_files=[path for path in paths if path not in cuda_files],
        cuda_files=cuda_files,
        extra_include_paths=[str(folder)],
        extra_ldflags=[f"-L{CUDA_HOME}/lib64", f"-L{CUDA_HOME}/lib64/stubs", "-lcuda", "-lcublas"]
        if cuda_files
        else [],
        build_directory=str(folder / "build"),
    )


def import_as_package(folder: Path, file: str) -> ModuleType:
    """So that both relative and plain imports find its other files."""
    package = sys.modules[folder.name] = ModuleType(folder.name)
    package.__path__ = [str(folder)]
    sys.path.insert(0, str(folder))
    parent = ".".join([folder.name, *Path(file).parent.parts])
    return run_module((folder / file).read_text(encoding="utf-8"), str(folder / file), package=parent)


def load_solution(solution: Json, cache: Path) -> Callable[..., Any]:
    folder = unpack(solution, cache)
    file, _, function = solution["spec"]["entry_point"].partition("::")
    builders = {"torch": compile_extension, "tvm-ffi": compile_with_tvm_ffi}
    if file.endswith(".py"):
        module = import_as_package(folder, file)
    elif binding_of(solution) in builders:
        module = builders[binding_of(solution)](solution, folder)
    else:
        raise Unsupported(
            f"its binding is {binding_of(solution)}, and kbench builds only {' and '.join(builders)}"
        )
    entry: Callable[..., Any] = getattr(module, function)
    return entry
