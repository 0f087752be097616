"""Writes a trace's entries as files that kbench runs."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .._hosting.holdings import Tensors
from .._library import Json
from .._problems.layouts import without_repeats
from ..errors import Unsupported, UsageError
from .dataflow import Value, plain_tensors_in
from .problem_file import problem_text
from .program import Program
from .results import Entry
from .running import Observer, Subject
from .shapes import Shape


@dataclass
class Source:
    """An entry, with what its files are made from."""

    entry: Entry
    program: Program
    shape: Shape | None

    def tensor_file(self, inputs: dict[Value, torch.Tensor]) -> Tensors:
        if not self.shape:
            return {one.name: without_repeats(inputs[one.value]).contiguous() for one in self.program.inputs}
        return {name: one.in_family_layout(inputs[one.value]) for name, one in self.shape.operands.items()}


class TensorSaver(Observer):
    """Writes each entry's file as soon as it has all its inputs, so that it never holds a whole model."""

    def __init__(self, sources: list[Source], folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.files: list[Path] = []
        self.count = 0
        self.inputs: dict[str, dict[Value, torch.Tensor]] = defaultdict(dict)
        self.wanted = defaultdict(list)
        for source in sources:
            for given in source.program.inputs:
                self.wanted[given.reader.index].append((source, given))

    def observe(self, function: Any, args: Any, kwargs: Any) -> Any:
        from safetensors.torch import save_file

        for source, given in self.wanted[self.count]:
            values = [
                one for one in tree_leaves((given.reader.args, given.reader.kwargs)) if isinstance(one, Value)
            ]
            tensors = plain_tensors_in((args, kwargs))
            if function is not given.reader.function or [one.layout.shape for one in values] != [
                one.shape for one in tensors
            ]:
                raise Unsupported(
                    "the model took another path than when it was traced, so its tensors cannot be saved"
                )
            inputs = self.inputs[source.entry.name]
            inputs[given.value] = (
                without_repeats(tensors[values.index(given.value)])
                .to("cpu", copy=True)
                .expand(given.value.layout.shape)
            )
            if len(inputs) == len(source.program.inputs):
                self.files.append(self.folder / f"{source.entry.name}.safetensors")
                own = source.tensor_file(self.inputs.pop(source.entry.name))
                save_file({name: one.clone() for name, one in own.items()}, self.files[-1])
        self.count += 1
        return function(*args, **kwargs)


def require_new_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(
            f"{folder} is in use: a trace needs a new or empty folder, so that nothing is replaced"
        )


def shape_table(sources: list[Source]) -> str:
    """Entries whose tensors differ only in how their rows are grouped are one shape."""
    shapes: dict[str, Json] = {}
    for entry in (one.entry for one in sources):
        new = {"kernel": entry.kernel, "name": entry.name, "calls": 0, "share": 0, "dims": entry.dims}
        shape = shapes.setdefault(json.dumps([entry.kernel, entry.dims]), new)
        shape["calls"] += entry.calls
        shape["share"] = min(round(shape["share"] + entry.share, 6), 1)
    lines = ",\n".join(f"  {json.dumps(shape)}" for shape in shapes.values())
    return f'{{"shapes": [\n{lines}\n]}}\n'


def save(subject: Subject, sources: list[Source], folder: Path, saves_tensors: bool) -> list[Path]:
    require_new_folder(folder)
    saved = [one for one in sources if not one.entry.why_not_saved]
    texts = {
        folder / "problems" / f"{one.entry.name}.py": problem_text(one.entry, one.program)
        for one in saved
        if not one.shape
    }
    if of_families := [one for one in saved if one.shape]:
        texts[folder / "shapes.json"] = shape_table(of_families)
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    if not saves_tensors:
        return list(texts)
    saver = TensorSaver(saved, folder / "tensors")
    saver.folder.mkdir(parents=True, exist_ok=True)
    subject.run(saver)
    return [*texts, *saver.files]
