"""What kbench must know of Python, problems and artifacts to plan a run. Only `skeleton` imports PyTorch."""

import ast
import importlib.metadata
import json
import platform
import sys
import sysconfig
from pathlib import Path
from typing import Any

from .errors import UsageError, describe_failure
from .sources import last_assignments, parse, read_source, top_level_sizes

Json = dict[str, Any]

EVERY_MODE = ["smoke", "headline", "full"]


def package_version(name: str) -> str:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return ""


def interpreter(_: Json) -> Json:
    # Where the interpreter is linked statically, as conda's is, the shared library lies beside the named one.
    names = [
        sysconfig.get_config_var("INSTSONAME"),
        f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0",
    ]
    folders = [sysconfig.get_config_var("LIBDIR"), Path(sys.base_prefix, "lib")]
    libraries = [
        Path(folder, name) for folder in folders if folder for name in names if name and ".so" in name
    ]
    return {
        "executable": sys.executable,
        "version": platform.python_version(),
        "library": next((str(library) for library in libraries if library.exists()), ""),
        "path": [folder for folder in sys.path if folder],
        "torch": package_version("torch"),
        "triton": package_version("triton"),
    }


def top_level_names(tree: ast.Module) -> set[str]:
    names = set(last_assignments(tree))
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names.add(statement.name)
        elif isinstance(statement, ast.ImportFrom):
            names.update(alias.asname or alias.name for alias in statement.names)
    return names


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise UsageError(f"is not valid JSON: {error}") from None


def model_problem(path: Path) -> Json | None:
    text = read_source(str(path))
    tree = parse(text, str(path))
    if not {"Model", "get_inputs"} <= top_level_names(tree):
        return None
    shapes = [{"name": "default", "modes": EVERY_MODE}]
    return {
        "format": "model",
        "name": path.stem,
        "text": text,
        "dims": top_level_sizes(tree),
        "shapes": shapes,
    }


def read_workloads(definition: Path) -> list[Json]:
    beside = definition.with_suffix(".jsonl")
    in_trace_set = Path(*("workloads" if part == "definitions" else part for part in beside.absolute().parts))
    for path in (beside, in_trace_set, definition.with_name("workload.jsonl")):
        if not path.exists():
            continue
        workloads = []
        for number, line in enumerate(read_source(str(path)).splitlines(), 1):
            try:
                if line.strip():
                    entry = parse_json(line)
                    workload = entry.get("workload", entry)
                    workloads.append({"axes": dict(workload["axes"]), "inputs": dict(workload["inputs"])})
            except UsageError as error:
                raise UsageError(f"line {number} of {path} {error}") from None
            except (AttributeError, KeyError, TypeError, ValueError):
                raise UsageError(f"line {number} of {path} needs the objects axes and inputs") from None
        if workloads:
            return workloads
    raise UsageError("has no workloads: put them in workload.jsonl beside it")


def scalars_of(workload: Json) -> Json:
    return {name: given["value"] for name, given in workload["inputs"].items() if given["type"] == "scalar"}


def definition_problem(path: Path) -> Json | None:
    definition = parse_json(read_source(str(path)))
    if not isinstance(definition, dict) or not {"axes", "reference"} <= definition.keys():
        return None
    workloads = read_workloads(path)
    free_axes = [name for name, axis in definition["axes"].items() if axis["type"] == "var"]
    scalars = {
        name: float(value) if "float" in definition["inputs"][name]["dtype"] else value
        for name, value in scalars_of(workloads[0]).items()
    }
    shapes: list[Json] = []
    for number, workload in enumerate(workloads, 1):
        axes = {name: workload["axes"][name] for name in free_axes}
        name = "_".join(f"{axis}{size}" for axis, size in axes.items())
        if not name or any(shape["name"] == name for shape in shapes):
            name = f"{name}_workload{number}".lstrip("_")
        dims = {**axes, **scalars_of(workload), "workload": number}
        shapes.append({"name": name, "modes": EVERY_MODE[number > 1 :], "dims": dims})
    return {
        "format": "definition",
        "name": definition["name"],
        "definition": definition,
        "workloads": workloads,
        "dims": {**shapes[0]["dims"], **scalars},
        "shapes": shapes,
    }


def read_problem(path: Path) -> Json | None:
    try:
        problem = definition_problem(path) if path.suffix == ".json" else model_problem(path)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    except KeyError as error:
        raise UsageError(f"{path}: it or its workloads lack {error}") from None
    return problem and {**problem, "given": str(path), "path": str(path.absolute())}


def natural_order(path: Path) -> tuple[Path, int, str]:
    number = path.name.partition("_")[0]
    return path.parent, int(number) if number.isdecimal() else 0, path.name


def problems(request: Json) -> list[Json]:
    wanted = "Model and get_inputs, or a definition with axes and a reference"
    found: list[Json] = []
    for given in map(Path, request["paths"]):
        files = [given]
        if given.is_dir():
            files = sorted(
                (path for path in given.rglob("*") if path.suffix in (".py", ".json")), key=natural_order
            )
        own = [problem for problem in map(read_problem, files) if problem]
        if not own:
            raise UsageError(f"{given} holds no problem: one has {wanted}")
        found += own
    return found


def artifact(request: Json) -> Json:
    path = str(Path(request["path"]).absolute())
    text = read_source(path)
    if path.endswith(".json"):
        solution = parse_json(text)
        try:
            solution["spec"]["entry_point"], solution["sources"]
        except (KeyError, TypeError):
            raise UsageError("is no solution: one has sources, and a spec with an entry_point") from None
        return {"form": "solution", "solution": solution, "kernel": solution.get("definition", "")}
    tree = parse(text, path)
    names = top_level_names(tree)
    function = request["function"] or ("ModelNew" if "ModelNew" in names else "run")
    if function not in names and not request["function"]:
        raise UsageError("has neither run nor ModelNew: name its function as in mine.py:function")
    constants = {name: value for name, (_, value) in last_assignments(tree).items() if isinstance(value, str)}
    return {
        "form": "file",
        "path": path,
        "text": text,
        "function": function,
        "kernel": constants.get("KERNEL", ""),
        "precision": constants.get("PRECISION", ""),
    }


def artifacts(request: Json) -> list[Json]:
    found = []
    for one in request["artifacts"]:
        try:
            found.append(artifact(one))
        except UsageError as error:
            raise UsageError(f"{one['path']} {error}") from None
    return found


def skeleton(request: Json) -> Json:
    import torch

    from .session import instantiate

    problem = request["problem"]
    try:
        return instantiate(problem, problem["dims"], {}, torch.device("meta")).describe()
    except (NotImplementedError, RuntimeError):  # it needs real values
        return instantiate(problem, problem["dims"], {}, torch.device("cpu")).describe()


def main(request_path: str, answer_path: str) -> None:
    request = json.loads(Path(request_path).read_text(encoding="utf-8"))
    questions = {question.__name__: question for question in (interpreter, problems, artifacts, skeleton)}
    try:
        answer = {"answer": questions[request["ask"]](request)}
    except Exception as error:
        answer = {"failure": describe_failure(error)}
    Path(answer_path).write_text(json.dumps(answer), encoding="utf-8")
