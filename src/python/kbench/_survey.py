"""What kbench must know of Python, problems and artifacts to plan a run. Only `skeleton` imports PyTorch."""

import ast
import json
import platform
import re
import sys
from pathlib import Path
from typing import Any

from ._failures import describe_failure
from ._problems.definition_files import EVERY_MODE, NoWorkloads, definition_problem, parse_json
from ._sources import last_assignments, parse, read_source, top_level_sizes
from .errors import UsageError

Json = dict[str, Any]

USES_COMPILER = re.compile(r"torch\.compile\b|\b_dynamo\b|\b_inductor\b|\bcustom_op\b|\btriton_op\b")


def package_version(name: str) -> str:
    import importlib.metadata

    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return ""


def interpreter(_: Json) -> Json:
    return {
        "executable": sys.executable,
        "version": platform.python_version(),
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


def model_usage(tree: ast.Module) -> Json:
    """The `calls` and `share` of a file that a trace has saved."""
    statement, _ = last_assignments(tree).get("traced", (None, None))
    try:
        usage = ast.literal_eval(statement.value) if isinstance(statement, ast.Assign) else {}
    except ValueError:
        return {}
    return {key: usage[key] for key in ("calls", "share") if key in usage} if isinstance(usage, dict) else {}


def model_problem(path: Path) -> Json | None:
    text = read_source(str(path))
    problem = {
        "format": "model",
        "name": path.stem,
        "text": text,
        "dims": {},
        "shapes": [{"name": "default", "modes": EVERY_MODE}],
    }
    try:
        tree = parse(text, str(path))
    except UsageError as error:
        if re.search(r"^def get_inputs\b", text, re.MULTILINE):
            return {**problem, "defect": f"{path} {error}"}
        raise
    names = top_level_names(tree)
    if not {"Model", "get_inputs"} <= names:
        return None
    shapes = [{"name": "default", "modes": EVERY_MODE, **model_usage(tree)}]
    return {
        **problem,
        "dims": top_level_sizes(tree),
        "shapes": shapes,
        "declares_range": "input_range" in names,
    }


def read_problem(path: Path, given: Path, notes: list[str]) -> Json | None:
    try:
        problem = definition_problem(path, given, notes) if path.suffix == ".json" else model_problem(path)
    except UsageError as error:
        raise type(error)(f"{path}: {error}") from None
    # What --problem needs to find it again. A definition's workloads may lie elsewhere in its set.
    selector = given if path.suffix == ".json" and given != path.parent else path
    return problem and {
        **problem,
        "given": str(path),
        "selector": str(selector),
        "path": str(path.absolute()),
    }


def natural_order(path: Path) -> tuple[Path, int, str]:
    number = path.name.partition("_")[0]
    return path.parent, int(number) if number.isdecimal() else 0, path.name


def listing(paths: list[Path]) -> str:
    return ", ".join(map(str, paths[:3])) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")


def problems_in(folder: Path, notes: list[str]) -> list[Json]:
    found, unrelated, without_workloads = [], [], []
    for path in sorted(folder.rglob("*"), key=natural_order):
        if path.suffix not in (".py", ".json") or not path.is_file():
            continue
        try:
            problem = read_problem(path, folder, notes)
        except NoWorkloads:
            without_workloads.append(path)
            continue
        except UsageError:
            if b'"axes"' in path.read_bytes() and b'"reference"' in path.read_bytes():
                raise
            problem = None
        if problem:
            found.append(problem)
        else:
            unrelated.append(path)
    for paths, reason in ((unrelated, "no problem"), (without_workloads, "a definition with no workloads")):
        if paths:
            notes.append(f"skipped {listing(paths)}: {reason}")
    return found


def problems(request: Json) -> Json:
    wanted = "Model and get_inputs, or a definition with axes, a reference and a workload.jsonl"
    found: list[Json] = []
    notes: list[str] = []
    for given in map(Path, request["paths"]):
        own = problems_in(given, notes) if given.is_dir() else [read_problem(given, given.parent, notes)]
        if not any(own):
            raise UsageError(f"{given} holds no problem: one has {wanted}")
        found += filter(None, own)
    if len(found) == 1 and "defect" in found[0]:
        raise UsageError(found[0]["defect"])
    return {"problems": found, "notes": notes}


def artifact(request: Json) -> Json:
    path = str(Path(request["path"]).absolute())
    text = read_source(path)
    if path.endswith(".json"):
        solution = parse_json(text)
        try:
            solution["spec"]["entry_point"], solution["sources"]
        except (KeyError, TypeError):
            raise UsageError("is no solution: one has sources, and a spec with an entry_point") from None
        return {
            "form": "solution",
            "path": path,
            "solution": solution,
            "kernel": solution.get("definition", ""),
        }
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
        "constants": list(last_assignments(tree)),
        "compiles": bool(USES_COMPILER.search(text)),
    }


def artifacts(request: Json) -> list[Json]:
    found = []
    for one in request["artifacts"]:
        try:
            found.append(artifact(one))
        except UsageError as error:
            found.append({"form": "broken", "defect": f"{one['path']} {error}"})
    return found


def skeleton(request: Json) -> Json:
    import torch

    from ._hosting.session import instantiate

    problem = request["problem"]
    torch.set_grad_enabled(False)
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
