#!/usr/bin/env python3
"""Copies a folder of KernelBench problems with smaller sizes, so that hundreds can be checked in minutes.

It halves each file's top-level whole numbers, the largest first, for as long as the model still runs.
"""

import argparse
import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# Smaller numbers are mostly kernel sizes, strides and axes.
LEAST_SIZE = 8


class ElementCounts(TorchDispatchMode):
    """Of every tensor that an operator gives."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: list[int] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.counts += [one.numel() for one in tree_leaves(result) if isinstance(one, torch.Tensor)]
        return result


def element_counts(problem: ast.Module) -> list[int]:
    names: dict[str, Any] = {}
    with torch.device("meta"), ElementCounts() as seen:
        exec(compile(problem, "problem", "exec"), names)
        out = names["Model"](*names.get("get_init_inputs", list)())(*names["get_inputs"]())
    if any(one.numel() == 0 for one in tree_leaves(out)):
        raise ValueError("its result is empty")
    return seen.counts


def halvings(problem: ast.Module) -> Iterator[None]:
    """Tries each size halved alone, and then with its equals. One is undone when the next is asked for."""
    sizes = [
        (node.value, node)
        for statement in problem.body
        if isinstance(statement, ast.Assign)
        for node in ast.walk(statement.value)
        if isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value >= LEAST_SIZE
    ]
    for size, alone in sorted(sizes, key=lambda one: -one[0]):
        for nodes in ([alone], [node for other, node in sizes if other == size]):
            for node in nodes:
                node.value = size // 2
            yield
            for node in nodes:
                node.value = size


def halve_once(problem: ast.Module, total: int) -> list[int] | None:
    """The element counts after the first halving that lowers their total."""
    for _ in halvings(problem):
        try:
            counts = element_counts(problem)
        except Exception:
            continue  # the sizes no longer fit each other
        if sum(counts) < total:
            return counts
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("smaller_folder", type=Path, help="a new folder")
    parser.add_argument("--max-elements", type=int, default=2_200_000, help="of the largest tensor")
    options = parser.parse_args()
    if options.smaller_folder.exists():
        parser.error(f"{options.smaller_folder} is there already")
    for path in sorted(options.folder.rglob("*.py")):
        problem = ast.parse(path.read_text("utf-8"), path)
        try:
            counts: list[int] | None = element_counts(problem)
        except Exception as obstacle:
            print(f"{path}: left out, as it cannot be sized: {obstacle!r}")
            continue
        while counts and max(counts) > options.max_elements:
            counts = halve_once(problem, sum(counts))
        if not counts:
            print(f"{path}: stays larger than {options.max_elements} elements")
        smaller = options.smaller_folder / path.relative_to(options.folder)
        smaller.parent.mkdir(parents=True, exist_ok=True)
        smaller.write_text(ast.unparse(problem) + "\n", "utf-8")


if __name__ == "__main__":
    main()
