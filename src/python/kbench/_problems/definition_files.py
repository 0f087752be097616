"""Reads definition.json and its workloads, as SOL-ExecBench and flashinfer-bench publish them. No PyTorch."""

import functools
import json
import math
import os
from pathlib import Path
from typing import Any

from .._sources import read_source
from ..errors import UsageError

Json = dict[str, Any]

EVERY_MODE = ["smoke", "headline", "full"]
# As safetensors spells each.
DTYPES = {
    "float64": "F64", "float32": "F32", "float16": "F16", "bfloat16": "BF16", "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2", "float4_e2m1": "F4", "float4_e2m1fn_x2": "F4", "int64": "I64", "int32": "I32",
    "int16": "I16", "int8": "I8", "uint8": "U8", "bool": "BOOL",
}  # fmt: skip
AXIS_KEYS = {"var": (), "const": ("value",), "expr": ("expression",)}
SOURCE_KEYS = {"random": (), "custom": (), "scalar": ("value",), "safetensors": ("path", "tensor_key")}
DEFAULT_TOLERANCE = {
    "max_atol": 1e-2, "max_rtol": 1e-2, "required_matched_ratio": 0.99, "max_error_cap": None,
    "allow_negative_inf": False,
}  # fmt: skip


class NoWorkloads(UsageError):
    pass


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise UsageError(f"is not valid JSON: {error}") from None


def require_known(name: Any, known: Any, what: str) -> None:
    if not isinstance(name, str) or name not in known:
        raise UsageError(f"has the unknown {what} {name!r} (known: {', '.join(known)})")


def require_keys(
    given: Any, what: str, required: tuple[str, ...], optional: tuple[str, ...] | None = ()
) -> None:
    """With `optional` None, any other key may be there."""
    if not isinstance(given, dict):
        raise UsageError(f"needs an object for {what}")
    for key in given if optional is not None else ():
        require_known(key, (*required, *(optional or ())), f"key of {what}")
    if missing := [key for key in required if key not in given]:
        raise UsageError(f"lacks {missing[0]} in {what}")


def require_typed(given: Any, what: str, keys_by_type: dict[str, tuple[str, ...]]) -> None:
    require_keys(given, what, ("type",), None)
    require_known(given["type"], keys_by_type, f"type for {what}")
    require_keys(given, what, ("type", *keys_by_type[given["type"]]), ("description", "parent_axis"))


def check_definition(definition: Json) -> None:
    require_keys(definition, "the definition", ("name", "axes", "inputs", "outputs", "reference"), None)
    for part in ("axes", "inputs", "outputs"):
        require_keys(definition[part], part, (), None)
    for name, axis in definition["axes"].items():
        require_typed(axis, f"the axis {name}", AXIS_KEYS)
    for name, tensor in (*definition["inputs"].items(), *definition["outputs"].items()):
        require_keys(tensor, f"the tensor {name}", ("shape", "dtype"), ("description", "optional"))
        require_known(tensor["dtype"], DTYPES, f"dtype for {name}")
        for axis in tensor["shape"] or ():
            if not str(axis).isdecimal():
                require_known(axis, definition["axes"], f"axis for {name}")


def resolve_axes(definition: Json, given: Json) -> Json:
    axes = definition["axes"]
    sizes = {**{name: axis["value"] for name, axis in axes.items() if axis["type"] == "const"}, **given}
    for name, axis in axes.items():
        if axis["type"] == "expr":
            sizes[name] = int(eval(axis["expression"], {"__builtins__": {}}, sizes))
    return sizes


def shape_of(declared: Json, sizes: Json) -> list[int]:
    return [sizes[axis] if axis in sizes else int(axis) for axis in declared["shape"] or []]


def set_folders(definition_path: Path, given: Path) -> list[str]:
    """Where a workload's paths may start: the folders from the definition's up to the top of its set."""
    above = list(definition_path.absolute().parents)
    tops = [
        given.absolute(),
        Path.cwd(),
        above[0].parent,
        *(one.parent for one in above if one.name == "definitions"),
    ]
    folders = [one for one in above if any(one.is_relative_to(top) for top in tops if top != Path("/"))]
    named = (os.environ.get(name) for name in ("FLASHINFER_TRACE_DIR", "FIB_DATASET_PATH"))
    return [*map(str, folders), *filter(None, named)]


def find_stored(path: str, folders: list[str]) -> Path | None:
    """A path may begin with the set's own folders."""
    parts = Path(path).parts
    candidates = (Path(folder, *parts[start:]) for start in range(len(parts)) for folder in folders)
    return next(filter(Path.is_file, candidates), None)


@functools.lru_cache(maxsize=16)
def stored_tensors(path: Path) -> Json:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        try:
            return dict(json.loads(file.read(min(length, 1 << 27))))
        except (TypeError, ValueError):
            raise UsageError(f"names {path}, which is no safetensors file") from None


def check_stored(name: str, source: Json, declared: Json, sizes: Json, folders: list[str]) -> None:
    if Path(source["path"]).is_absolute() or ".." in Path(source["path"]).parts:
        raise UsageError(f"gives {name} the path {source['path']}, which leaves its set")
    if (path := find_stored(source["path"], folders)) is None:
        return  # its row says so, and the others run
    require_known(source["tensor_key"], stored_tensors(path), f"tensor_key for {name}")
    stored = stored_tensors(path)[source["tensor_key"]]
    found, wanted = (stored["dtype"], stored["shape"]), (DTYPES[declared["dtype"]], shape_of(declared, sizes))
    if found != wanted and wanted[0] != "F4":
        raise UsageError(
            f"gives {name} as {found[0]} {found[1]} in {path}, and it must be {wanted[0]} {wanted[1]}"
        )


def check_workload(workload: Any, definition: Json, folders: list[str]) -> None:
    require_keys(workload, "the workload", ("axes", "inputs"), ("uuid", "tolerance", "name", "description"))
    axes = definition["axes"]
    free = tuple(name for name, axis in axes.items() if axis["type"] == "var")
    require_keys(workload["axes"], "axes", free, tuple(axes.keys() - free))
    for name, size in workload["axes"].items():
        if type(size) is not int or size < 0:
            raise UsageError(f"gives the axis {name} the size {size!r}, which is no whole number")
    sizes = resolve_axes(definition, {name: workload["axes"][name] for name in free})
    for name, size in workload["axes"].items():
        if size != sizes[name]:
            raise UsageError(
                f"gives the axis {name} the size {size}, and the definition fixes it at {sizes[name]}"
            )
    require_keys(workload["inputs"], "inputs", (), tuple(definition["inputs"]))
    for name, source in workload["inputs"].items():
        require_typed(source, f"the input {name}", SOURCE_KEYS)
        if source["type"] == "scalar" and not isinstance(source["value"], int | float):
            raise UsageError(f"gives {name} the value {source['value']!r}, which is no number")
        if source["type"] == "custom" and not definition.get("custom_inputs_entrypoint"):
            raise UsageError(f"makes {name} custom, and the definition has no custom_inputs_entrypoint")
        if source["type"] == "safetensors":
            check_stored(name, source, definition["inputs"][name], sizes, folders)
    if workload.get("tolerance") is not None:
        require_keys(workload["tolerance"], "tolerance", (), tuple(DEFAULT_TOLERANCE))


def read_workloads(path: Path, definition: Json, folders: list[str], notes: list[str]) -> list[Json]:
    workloads, others = [], []
    for number, line in enumerate(read_source(str(path)).splitlines(), 1):
        try:
            if not line.strip():
                continue
            entry = parse_json(line)
            require_keys(entry, "a workload", (), None)
            if entry.get("definition", definition["name"]) != definition["name"]:
                others.append(str(number))
                continue
            workloads.append(
                entry.get("workload", {key: one for key, one in entry.items() if key != "definition"})
            )
            check_workload(workloads[-1], definition, folders)
        except UsageError as error:
            raise UsageError(f"line {number} of {path} {error}") from None
    if others:
        lines = f"line {others[0]}" if len(others) == 1 else f"{len(others)} lines"
        notes.append(f"left out {lines} of {path}, for another definition than {definition['name']}")
    return workloads


def workloads_path(definition: Path) -> Path:
    beside = definition.with_suffix(".jsonl")
    in_trace_set = Path(*("workloads" if part == "definitions" else part for part in beside.absolute().parts))
    for path in (beside, in_trace_set, definition.with_name("workload.jsonl")):
        if path.exists():
            return path
    raise NoWorkloads("has no workloads: put them in workload.jsonl beside it")


def scalars_of(workload: Json) -> Json:
    """Those that can be dimensions, which are finite."""
    scalars = {
        name: given["value"] for name, given in workload["inputs"].items() if given["type"] == "scalar"
    }
    return {name: value for name, value in scalars.items() if math.isfinite(value)}


def shapes_of(definition: Json, workloads: list[Json]) -> list[Json]:
    free_axes = [name for name, axis in definition["axes"].items() if axis["type"] == "var"]
    common = set.intersection(*(set(scalars_of(workload)) for workload in workloads))
    shapes: dict[str, Json] = {}
    for number, workload in enumerate(workloads, 1):
        axes = {name: workload["axes"][name] for name in free_axes}
        name = "_".join(f"{axis}{size}" for axis, size in axes.items())
        if not name or name in shapes:
            name = f"{name}_workload{number}".lstrip("_")
        scalars = {
            name: float(value) if "float" in definition["inputs"][name]["dtype"] else value
            for name, value in scalars_of(workload).items()
            if name in common
        }
        shapes[name] = {
            "name": name,
            "modes": EVERY_MODE[number > 1 :],
            "dims": {**axes, **scalars, "workload": number},
        }
    return list(shapes.values())


def definition_problem(path: Path, given: Path, notes: list[str]) -> Json | None:
    definition = parse_json(read_source(str(path)))
    if not isinstance(definition, dict) or not {"axes", "reference"} <= definition.keys():
        return None
    lines, folders = workloads_path(path), set_folders(path, given)
    check_definition(definition)
    workloads = read_workloads(lines, definition, folders, notes)
    if not workloads:
        raise NoWorkloads(f"has no workloads in {lines}")
    shapes = shapes_of(definition, workloads)
    return {
        "format": "definition",
        "name": definition["name"],
        "definition": definition,
        # As text, since a scalar may be infinite, which only Python's JSON can hold.
        "workloads": [json.dumps(workload) for workload in workloads],
        "workloads_path": str(lines.absolute()),
        "folders": folders,
        "dims": shapes[0]["dims"],
        "shapes": shapes,
    }
