"""A problem as definition.json with workload.jsonl."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from .errors import Unsupported
from .memory import PACKED
from .modules import Tensors
from .problem import CASTS, Instance, Json, Reference
from .sources import run_module


class DefinitionInstance(Instance):
    def __init__(self, problem: Json, dims: Json, settings: Json, device: torch.device) -> None:
        super().__init__(problem, dims, settings, device)
        if self.precision in CASTS:
            raise Unsupported(f"a definition fixes its dtypes, so --precision {self.precision} cannot apply")
        self.definition = problem["definition"]
        if not 1 <= dims["workload"] <= len(problem["workloads"]):
            raise Unsupported(f"there is no workload {dims['workload']}")
        self.sources: Json = problem["workloads"][dims["workload"] - 1]["inputs"]
        self.source = run_module(self.definition["reference"], f"{problem['path']}:reference")
        axes = self.definition["axes"]
        self.sizes = {
            **{name: axis["value"] for name, axis in axes.items() if axis["type"] == "const"},
            **dims,
        }
        for name, axis in axes.items():
            if axis["type"] == "expr":
                self.sizes[name] = int(eval(axis["expression"], {"__builtins__": {}}, self.sizes))

    def _dtype(self, declared: Json) -> torch.dtype:
        return (
            PACKED["float4_e2m1fn_x2"]
            if declared["dtype"].startswith("float4")
            else getattr(torch, declared["dtype"])
        )

    def _source_type(self, name: str) -> str:
        return str(self.sources.get(name, {"type": "random"})["type"])

    def _random(self, declared: Json) -> torch.Tensor:
        dtype = self._dtype(declared)
        shape = [self.sizes[axis] if axis in self.sizes else int(axis) for axis in declared["shape"] or []]
        if dtype == PACKED["float4_e2m1fn_x2"]:
            return torch.randint(256, shape, dtype=torch.uint8, device=self.device).view(dtype)
        if dtype.is_floating_point:
            return torch.randn(shape, device=self.device).to(dtype)
        low, high = (0, 2) if dtype == torch.bool else (-128, 128)
        return torch.randint(low, high, shape, device=self.device).to(dtype)

    def _stored(self, source: Json) -> torch.Tensor:
        from safetensors import safe_open

        for folder in Path(self.problem["path"]).parents:
            if (folder / source["path"]).exists():
                with safe_open(folder / source["path"], "pt") as file:
                    return file.get_tensor(source["tensor_key"])
        raise Unsupported(f"its workload needs {source['path']}, which is in no folder above the definition")

    def draw_inputs(self, seed: int) -> Tensors:
        torch.manual_seed(seed)
        inputs = self.definition["inputs"]
        custom = {}
        if any(self._source_type(name) == "custom" for name in inputs):
            generate = getattr(self.source, self.definition["custom_inputs_entrypoint"])
            custom = generate(
                {name: size for name, size in self.sizes.items() if name != "workload"}, self.device
            )
        tensors = {}
        for name, declared in inputs.items():
            kind = self._source_type(name)
            if kind == "scalar":
                continue
            value = (
                custom[name]
                if kind == "custom"
                else self._stored(self.sources[name])
                if kind == "safetensors"
                else self._random(declared)
            )
            if declared["shape"] is None:
                self.sizes.setdefault(name, value.item() if isinstance(value, torch.Tensor) else value)
            else:
                tensors[name] = value.to(self.device)
        return tensors

    def arguments(self, tensors: Mapping[str, torch.Tensor]) -> list[Any]:
        return [tensors[name] if name in tensors else self.sizes[name] for name in self.definition["inputs"]]

    def leaves(self, result: Any) -> list[Any]:
        if isinstance(result, dict):
            return [result[name] for name in self.definition["outputs"]]
        return super().leaves(result)

    def reference(self, tensors: Mapping[str, torch.Tensor], widened: bool = False) -> Reference:
        run: Reference = self.source.run
        dtypes = [self._dtype(declared) for declared in self.definition["outputs"].values()]

        def in_declared_dtypes(*arguments: Any) -> list[torch.Tensor]:
            return [
                result.to(dtype) for result, dtype in zip(self.leaves(run(*arguments)), dtypes, strict=True)
            ]

        return run if widened else in_declared_dtypes

    def name_outputs(self, count: int) -> list[str]:
        return [
            f"new_{name}" if name in self.definition["inputs"] else name
            for name in self.definition["outputs"]
        ][-count:]

    def is_constant(self, name: str) -> bool:
        return self._source_type(name) == "safetensors"

    def has_structure(self, name: str) -> bool:
        return self._source_type(name) != "random"
