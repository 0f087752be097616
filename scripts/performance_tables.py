#!/usr/bin/env python3
"""Rewrites the marked tables of docs/performance.md from result files, and measures those that are missing.

A table lies between `<!-- kbench FLAGS -->` and `<!-- end -->`. With `<!-- kbench FLAGS | A,B -->`, it has
only the rows of those families, so that several tables can share a run.
"""

import argparse
import json
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
MARKED_TABLE = re.compile(r"(<!-- kbench (.*?)(?: \| (\S+))? -->)\n.*?<!-- end -->", re.DOTALL)

Json = dict[str, Any]


def result_of(flags: str, kbench: Path, folder: Path) -> Json:
    path = folder / f"{re.sub(r'[^a-zA-Z0-9_.]+', '-', flags).strip('-')}.json"
    if not path.exists():
        subprocess.run([kbench, *shlex.split(flags), "--json-out", path], check=False)
    result: Json = json.loads(path.read_text())
    if not result["complete"] or any("kernel_us" not in row for row in result["rows"]):
        raise SystemExit(f"{path} has rows without times: delete it to measure again")
    return result


def table_of(flags: str, result: Json, families: str | None) -> str:
    rows = [row for row in result["rows"] if not families or row["kernel"] in families.split(",")]

    def distinct(field: str) -> list[str]:
        return list(dict.fromkeys(row[field] for row in rows))

    def heading(field: str, general: str) -> str:
        return f"`{rows[0][field]}`" if len(distinct(field)) == 1 else general

    labels = {"kernel": "Family", "shape": "Shape", "impl": "Implementation", "baseline": "Baseline"}
    labels = {field: label for field, label in labels.items() if field == "shape" or len(distinct(field)) > 1}
    times = {
        "floor_us": "Floor",
        "kernel_us": heading("impl", "Time"),
        "baseline_us": heading("baseline", "The baseline's"),
    }
    lines = [[*labels.values(), *times.values(), "Speedup"], ["---"] * len(labels) + ["---:"] * 4]
    for row in rows:
        figures = [f"{row[field]:.2f}" if field in row else "" for field in times]
        lines.append([*(row[field] for field in labels), *figures, f"{row['speedup']:.2f}\u00d7"])
    method = f"{' and '.join(distinct('timer'))} timer, {' and '.join(distinct('cache'))} cache"
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{body}\n{result['device']}, {method}: `kbench {flags}`"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the result files are kept")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/performance.md")
    parser.add_argument("--kbench", type=Path, default=ROOT / "build/kbench")
    options = parser.parse_args()

    def rewritten(marked: re.Match[str]) -> str:
        marker, flags, families = marked.groups()
        table = table_of(flags, result_of(flags, options.kbench, options.folder), families)
        return f"{marker}\n{table}\n<!-- end -->"

    options.page.write_text(MARKED_TABLE.sub(rewritten, options.page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
