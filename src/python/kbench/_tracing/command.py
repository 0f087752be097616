"""`kbench trace`. trace.cpp passes the arguments."""

import json
import os
import shlex
import sys
from pathlib import Path

from .._failures import describe_failure
from .._sources import read_source, run_module
from ..errors import UsageError
from .results import Trace

EXIT_USAGE, EXIT_NO_DEVICE, EXIT_INTERRUPTED = 2, 3, 130


def trace_file(path: Path, ordinal: int) -> Trace:
    """As for a problem, the model is built on the CPU and moved, and its inputs are made on the device."""
    import torch
    from torch.utils._pytree import tree_map_only

    from .._problems.model import moved, moved_model
    from .._problems.seeds import seed_generators
    from .ranking import trace_model
    from .running import Subject

    if ordinal >= torch.cuda.device_count():
        print(
            f"kbench: no usable GPU: PyTorch finds no GPU {ordinal}. --device cpu traces on the CPU.",
            file=sys.stderr,
        )
        sys.exit(EXIT_NO_DEVICE)
    device = torch.device("cpu") if ordinal < 0 else torch.device("cuda", ordinal)
    if ordinal >= 0:
        torch.cuda.set_device(device)
    source = run_module(read_source(str(path)), str(path.absolute()))
    if not (hasattr(source, "Model") and hasattr(source, "get_inputs")):
        raise UsageError("it must define Model and get_inputs")
    seed_generators(0, device)
    model = moved_model(source.Model(*getattr(source, "get_init_inputs", list)()), device)
    with device:
        inputs = tree_map_only(torch.Tensor, lambda one: moved(one, device), tuple(source.get_inputs()))
    return trace_model(Subject(model, inputs, {}))


def advice(found: Trace, folder: Path, files: list[Path], flags: list[str]) -> list[str]:
    lines = [f"{one.name} is not saved: {one.why_not_saved}" for one in found.entries if one.why_not_saved]
    commands = []
    if folder / "shapes.json" in files:
        commands.append(["--shapes", str(folder / "shapes.json"), "--baseline", "torch_eager"])
    if any(path.suffix == ".py" for path in files):
        commands.append(["--problem", str(folder / "problems")])
    return [*lines, "Saved. To run it:", *(f"  {shlex.join(['kbench', *one, *flags])}" for one in commands)]


def run(file: str, ordinal: int, folder: str, saves_tensors: bool, json_out: str) -> None:
    from .saving import require_new_folder

    # Whatever the model prints must stay out of the JSON.
    json_file = os.fdopen(os.dup(1), "w") if json_out == "-" else None
    if json_file:
        os.dup2(2, 1)
    if folder:
        require_new_folder(Path(folder))
    found = trace_file(Path(file), ordinal)
    print(found, flush=True)
    if json_out:
        with json_file or open(json_out, "w", encoding="utf-8") as output:
            print(json.dumps(found.to_dict()), file=output)
    if folder:
        files = found.save(folder, saves_tensors)
        print(*advice(found, Path(folder), files, ["--device", "cpu"] if ordinal < 0 else []), sep="\n")


def main(file: str, ordinal: str, folder: str, tensors: str, json_out: str) -> None:
    try:
        run(file, int(ordinal), folder, bool(tensors), json_out)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    except Exception as error:
        print(f"kbench: tracing {file}: {describe_failure(error)['message']}", file=sys.stderr)
        sys.exit(EXIT_USAGE)
