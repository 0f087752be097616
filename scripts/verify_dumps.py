#!/usr/bin/env python3
"""Recomputes in PyTorch the outputs that `kbench --dump DIR` saved, and says whether they agree.

Both the implementation's outputs and the oracle's are held against PyTorch's. Needs no GPU.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import torch_workloads as workloads
from safetensors import safe_open
from torch_workloads import FP8, Tensor

Dims = dict[str, Any]
Tensors = dict[str, Tensor]


def conv1d(t: Tensors, dims: Dims) -> Tensors:
    bias = t.get("bias", torch.zeros(dims["C"]))
    state = t.get("state", torch.zeros(dims["B"], dims["C"], dims["K"] - 1))
    out, new_state = workloads.conv1d(t["x"].float(), t["w"], bias, state.float(), dims["silu"])
    if "q" not in t:
        return {"out": out, "new_state": new_state}
    q, k, v = out.split([t[name].shape[-1] for name in "qkv"], dim=-1)
    return {"q": q, "k": k, "v": v, "new_state": new_state}


def geglu(t: Tensors, dims: Dims) -> Tensors:
    return {"out": workloads.geglu(t["x"].double(), dims["gelu"])}


def fp8_cast(t: Tensors, dims: Dims) -> Tensors:
    width = dims["H"]
    if dims["kind"] == "back":
        q, scales = F.pad(t["q"].float(), (0, -width % 128)), t["scales"]
    else:
        q, scales = workloads.cast_to_fp8(F.pad(t["x"], (0, -width % 128)))
    return {"q": q.float()[:, :width], "scales": scales, "out": workloads.cast_back(q, scales)[:, :width]}


def fp8_mlp(t: Tensors, _: Dims) -> Tensors:
    d = {name: tensor.double() for name, tensor in t.items()}
    hidden = F.gelu(d["x"] @ d["w_up"].T * d["s_x"] * d["s_up"] + d["b_up"], approximate="tanh")
    hidden = (hidden / d["s_hidden"]).clamp(-448, 448).to(FP8).double()
    return {"out": hidden @ d["w_down"].T * d["s_hidden"] * d["s_down"] + d["b_down"]}


def gemm(t: Tensors, _: Dims) -> Tensors:
    return {"out": F.linear(t["a"].double(), t["b"].double(), t["bias"].double() if "bias" in t else None)}


def relax(t: Tensors, dims: Dims) -> Tensors:
    names = ("x_in", "g1", "b1", "g2", "b2", "w_qkv", "w_o", "w_up", "b_up", "w_down", "b_down")
    inputs = [t[name].double() for name in names]
    z = inputs[0]
    for _ in range(dims["steps"]):
        z = workloads.relax_step(z, *inputs, **{name: dims[name] for name in ("heads", "eps", "c")})
    return {"z": z}


# The relative L2 limits of the oracle and of an implementation. The FP8 families' leave room for ties.
FAMILIES = {
    "conv1d": (conv1d, 1e-6, 4e-3),
    "geglu": (geglu, 1e-9, 8e-3),
    "fp8_cast": (fp8_cast, 1e-2, 1e-2),
    "fp8_mlp": (fp8_mlp, 1e-3, 2e-2),
    "gemm": (gemm, 1e-12, 5e-3),
    "relax": (relax, 1e-7, 3e-3),
}


def distance(actual: Tensor, wanted: Tensor) -> float:
    return float((actual.double() - wanted.double()).norm() / wanted.double().norm().clamp_min(1e-300))


def verify(path: Path) -> bool:
    with safe_open(path, "pt") as file:
        metadata, names = file.metadata(), file.keys()
        tensors = {name: file.get_tensor(name) for name in names}
    if metadata["kernel"] not in FAMILIES:
        print(f"skipped   {path.name}: PyTorch has no definition of {metadata['kernel']} here")
        return True
    recompute, oracle_limit, limit = FAMILIES[metadata["kernel"]]
    wanted = recompute(tensors, json.loads(metadata["dims"]))
    all_agree = True
    for name in (key.removeprefix("expected.") for key in tensors if key.startswith("expected.")):
        oracle, result = (distance(tensors[key], wanted[name]) for key in (f"expected.{name}", name))
        agrees = oracle <= oracle_limit and result <= limit
        verdict = "agrees " if agrees else "DIFFERS"
        print(f"{verdict}   {path.name} {name}: oracle {oracle:.1e}, result {result:.1e}")
        all_agree &= agrees
    return all_agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.safetensors"))
    if not paths:
        parser.error("that folder has no .safetensors files")
    differing = [path for path in paths if not verify(path)]
    print(f"{len(paths) - len(differing)} of {len(paths)} dumps agree")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
