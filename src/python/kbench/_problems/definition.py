"""A problem as definition.json with workload.jsonl."""

import json
from collections.abc import Mapping
from typing import Any

import torch

from .._hosting.holdings import Function, Tensors
from .._hosting.switches import apply_precision
from .._library import Json
from .._sources import forget_module, run_module
from .._usage import importing, note_file
from ..errors import Unsupported
from .definition_files import DEFAULT_TOLERANCE, find_stored, resolve_axes, shape_of
from .instance import CASTS, Instance
from .named_inputs import FP4, float_values, plain_values
from .new_values import without_constant


def dtype_of(declared: Json) -> torch.dtype:
    return FP4 if declared["dtype"].startswith("float4") else getattr(torch, declared["dtype"])


class DefinitionInstance(Instance):
    def __init__(self, problem: Json, dims: Json, settings: Json, device: torch.device) -> None:
        super().__init__(problem, settings, device)
        if self.precision in CASTS:
            raise Unsupported(f"a definition fixes its dtypes, so --precision {self.precision} cannot apply")
        self.definition = problem["definition"]
        if not 1 <= dims["workload"] <= len(problem["workloads"]):
            raise Unsupported(f"there is no workload {dims['workload']}")
        self.workload = json.loads(problem["workloads"][dims["workload"] - 1])
        self.sources: Json = self.workload["inputs"]
        with importing():
            self.source = run_module(self.definition["reference"], f"{problem['path']}:reference")
        apply_precision(self.precision)
        scalars = {name: given["value"] for name, given in self.sources.items() if given["type"] == "scalar"}
        self.sizes = resolve_axes(self.definition, {**scalars, **dims})
        self.structured: set[str] = set()
        self.function = self._in_declared_dtypes(widened=False)

    def close(self) -> None:
        forget_module(self.source)

    def stated_tolerance(self) -> Json | None:
        stated = self.workload.get("tolerance")
        return None if stated is None or self.settings.get("tolerance") else {**DEFAULT_TOLERANCE, **stated}

    def _source_type(self, name: str) -> str:
        return str(self.sources.get(name, {"type": "random"})["type"])

    def _random(self, name: str, declared: Json, number: int) -> torch.Tensor:
        dtype, shape = dtype_of(declared), shape_of(declared, self.sizes)
        if not dtype.is_floating_point or dtype.itemsize == 1 or declared["shape"] is None:
            return plain_values(shape, dtype, declared["dtype"].startswith("float4"))
        values, has_structure = float_values(name, shape, dtype, declared.get("description") or "")
        if name == "probs" and self.definition.get("op_type") == "sampling":
            values, has_structure = values.softmax(-1), True
        if has_structure:
            self.structured.add(name)
        elif number > 0:
            values = without_constant(values, self.seed + number, name)
        return values.to(dtype)

    def _stored(self, name: str, declared: Json) -> torch.Tensor:
        from safetensors import safe_open

        source = self.sources[name]
        if (path := find_stored(source["path"], self.problem["folders"])) is None:
            raise Unsupported(
                f"its workload needs {source['path']}, "
                "which is neither in its set nor in $FLASHINFER_TRACE_DIR"
            )
        note_file(path)
        with safe_open(path, "pt") as file:
            tensor = file.get_tensor(source["tensor_key"])
        if list(tensor.shape) != shape_of(declared, self.sizes) and tensor.dtype != FP4:
            raise Unsupported(
                f"its {name} is stored as {list(tensor.shape)}, which does not fit these dimensions"
            )
        return tensor

    def draw_inputs(self, number: int) -> Tensors:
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
            if kind == "random":
                with self.device:
                    value = self._random(name, declared, number)
            else:
                value = custom[name] if kind == "custom" else self._stored(name, declared)
            if declared["shape"] is None or not isinstance(value, torch.Tensor):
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

    def _in_declared_dtypes(self, widened: bool) -> Function:
        run, names = self.source.run, list(self.definition["outputs"])
        dtypes = [dtype_of(declared) for declared in self.definition["outputs"].values()]
        dtypes = [
            torch.float64 if widened and one.is_floating_point and one.itemsize > 1 else one for one in dtypes
        ]

        def reference(*arguments: Any) -> list[torch.Tensor]:
            result = run(*arguments)
            if isinstance(result, dict):
                result = [result[name] for name in names]
            results = result if isinstance(result, list | tuple) else [result]
            return [one.to(dtype) for one, dtype in zip(results, dtypes, strict=True)]

        reference.__wrapped__ = run  # type: ignore[attr-defined]
        return reference

    def wide_function(self) -> Function:
        return self._in_declared_dtypes(widened=True)

    def name_outputs(self, count: int, taken: list[str]) -> list[str]:
        return [f"new_{name}" if name in taken else name for name in self.definition["outputs"]][-count:]

    def is_constant(self, name: str) -> bool:
        return self._source_type(name) == "safetensors"

    def has_structure(self, name: str) -> bool:
        return self._source_type(name) != "random" or name in self.structured
