"""Holds what `kbench --dump` saved against the built-in families' PyTorch definitions, in fp64."""

import json
from pathlib import Path

import torch
from safetensors import safe_open

from ._hosting.implementations import arguments_for
from ._sources import run_module

# How far two evaluations in fp64 may differ, unless a definition's ORACLE_DISTANCE says that it rounds.
FP64_DISTANCE = 1e-12
# Indices, and packed elements.
UNWIDENED = (torch.int32, torch.uint8)


def distance(actual: torch.Tensor, wanted: torch.Tensor) -> float:
    same_infinity = actual.double().isinf() & (actual.double() == wanted.double())
    actual, wanted = (tensor.double().masked_fill(same_infinity, 0) for tensor in (actual, wanted))
    return float((actual - wanted).norm() / wanted.norm().clamp_min(1e-300))


def verify(path: Path, kernels: Path) -> bool:
    with safe_open(path, "pt") as file:
        metadata, names = file.metadata() or {}, file.keys()
        tensors = {name: file.get_tensor(name) for name in names}
    kernel = metadata.get("kernel", "")
    source = kernels / kernel / "pytorch.py"
    if not source.exists():
        print(f"skipped   {path.name}: PyTorch has no definition of {kernel} here")
        return False
    if "tolerances" not in metadata:
        print(f"skipped   {path.name}: it holds no tolerances, so write it again with --dump")
        return False
    definition = run_module(source.read_text(encoding="utf-8"), str(source))
    results = [name.removeprefix("expected.") for name in names if name.startswith("expected.")]
    inputs = {
        name: tensor for name, tensor in tensors.items() if name.removeprefix("expected.") not in results
    }
    offered = {**json.loads(metadata["dims"]), "precision": ""}
    offered.update((name, one if one.dtype in UNWIDENED else one.double()) for name, one in inputs.items())
    if hasattr(definition, "prepare"):
        offered["prepared"] = definition.prepare(**arguments_for(definition.prepare, offered))
    wanted = definition.run(**arguments_for(definition.run, offered))

    tolerances = json.loads(metadata["tolerances"])
    oracle_distance = getattr(definition, "ORACLE_DISTANCE", FP64_DISTANCE)
    all_agree = True
    for name in results:
        recomputed = wanted[name if name in wanted else name.removeprefix("new_")]
        oracle, result = (distance(tensors[key], recomputed) for key in (f"expected.{name}", name))
        agrees = oracle <= oracle_distance and result <= max(tolerances[name], oracle_distance)
        verdict = "agrees " if agrees else "DIFFERS"
        print(f"{verdict}   {path.name} {name}: oracle {oracle:.1e}, result {result:.1e}")
        all_agree &= agrees
    return all_agree


def verify_all(paths: list[Path], kernels: Path) -> bool:
    agreeing = sum(verify(path, kernels) for path in paths)
    print(f"{agreeing} of {len(paths)} dumps agree")
    return agreeing == len(paths)
