"""The built-in families' PyTorch definitions, from kernels/<family>/pytorch.py, for scripts of your own."""

import runpy
from pathlib import Path
from typing import Any

KERNELS = Path(__file__).resolve().parent.parent / "kernels"


def function(family: str, name: str) -> Any:
    return runpy.run_path(str(KERNELS / family / "pytorch.py"))[name]


def fp8_mlp(*tensors: Any) -> Any:
    return _run_mlp(*tensors)["out"]


conv1d = function("conv1d", "conv1d")
geglu = function("geglu", "geglu")
cast_to_fp8 = function("fp8_cast", "cast_to_fp8")
cast_back = function("fp8_cast", "cast_back")
relax_step = function("relax", "relax_step")
_run_mlp = function("fp8_mlp", "run")
