#!/usr/bin/env python3
"""Tests kbench's verdicts on right and wrong solutions, which it derives from each problem of a folder.

Flags that this script does not know go to kbench:  scripts/derived_solutions.py problems/ --device cpu
It exits with 1 if a right solution is not passed, or a wrong one is.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

RIGHT = ("copy", "compiled", "renamed")
WRONG = ("scaled", "ignores_parameter", "last_row_unwritten", "in_bf16")
KINDS = RIGHT + WRONG
SOLUTIONS = Path(__file__).with_name("derived_solution.py.in")
# A command imports PyTorch once for all of its problems.
MOST_PROBLEMS_A_COMMAND = 4


def with_solutions(problem: Path, marker_prefix: str) -> str:
    """The kind is a dimension, so that all kinds share a worker. Starting CUDA costs more than a check."""
    settings = f"kind_number = 0\nKIND = {KINDS!r}[kind_number]\nMARKER = {marker_prefix!r} + KIND\n"
    return f"{problem.read_text(encoding='utf-8')}\n\n{settings}{SOLUTIONS.read_text(encoding='utf-8')}"


def judge(problems: list[Path], options: argparse.Namespace, flags: list[str]) -> list[dict[str, Any]]:
    """A row for each problem and kind. `differs` says whether its result was ever not the reference's."""
    with tempfile.TemporaryDirectory() as scratch:
        named = {f"problem{number}": problem for number, problem in enumerate(problems)}
        files = [Path(scratch, f"{name}.py") for name in named]
        for file in files:
            file.write_text(with_solutions(named[file.stem], f"{scratch}/{file.stem}."), encoding="utf-8")
        numbers = ",".join(str(KINDS.index(kind)) for kind in options.kinds)
        command = [options.kbench, "--problem", *files, "--artifact", *files, "--check-only", "--quiet"]
        command += ["--shape", "default", "--dims", f"kind_number={numbers}", "--json-out", "-", *flags]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if not run.stdout:
            sys.exit(f"{', '.join(map(str, problems))}: {run.stderr}")
        rows: list[dict[str, Any]] = json.loads(run.stdout)["rows"]
        for row in rows:
            name, kind = row["kernel"], KINDS[row["dims"]["kind_number"]]
            row.update(kernel=named[name].stem, impl=kind, differs=Path(scratch, f"{name}.{kind}").exists())
        return rows


def outcome(row: dict[str, Any]) -> str:
    is_harmless = row["impl"] in WRONG and row["status"] == "ok" and not row["differs"]
    return "the same result" if is_harmless else str(row["status"])


def is_misjudged(row: dict[str, Any]) -> bool:
    return outcome(row) == "ok" if row["impl"] in WRONG else outcome(row) not in ("ok", "unsupported")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "problems", type=Path, nargs="+", help="files with Model and get_inputs, or folders of them"
    )
    parser.add_argument("--kbench", default=Path(__file__).resolve().parent.parent / "build/kbench")
    parser.add_argument("--kinds", type=lambda text: text.split(","), default=KINDS)
    parser.add_argument("--jobs", type=int, default=1, help="commands at a time")
    parser.add_argument("--rows-out", type=Path, help="write every row there, one a line")
    options, flags = parser.parse_known_args()
    if unknown := [kind for kind in options.kinds if kind not in KINDS]:
        parser.error(f"unknown kind {unknown[0]!r} (known: {', '.join(KINDS)})")
    files = [
        file
        for path in options.problems
        for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])
    ]
    problems = [file for file in files if "get_inputs" in file.read_text(encoding="utf-8")]

    size = max(1, min(MOST_PROBLEMS_A_COMMAND, len(problems) // options.jobs))
    batches = [problems[first : first + size] for first in range(0, len(problems), size)]

    rows: list[dict[str, Any]] = []
    with ThreadPoolExecutor(options.jobs) as pool:
        for own in pool.map(lambda batch: judge(batch, options, flags), batches):
            rows += own
            for row in own:
                if is_misjudged(row) or (row["impl"] == options.kinds[0] and row["status"] == "unsupported"):
                    print(
                        f"{row['kernel']} {row['impl']}: {row['status']}: {row.get('message', '')}",
                        flush=True,
                    )
            if options.rows_out:
                options.rows_out.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    for kind in options.kinds:
        counts = Counter(outcome(row) for row in rows if row["impl"] == kind)
        print(f"{kind}: " + ", ".join(f"{count} {name}" for name, count in counts.most_common()))
    return int(not rows or any(map(is_misjudged, rows)))


if __name__ == "__main__":
    sys.exit(main())
