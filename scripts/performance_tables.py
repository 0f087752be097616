#!/usr/bin/env python3
"""Rewrites the marked tables of docs/performance.md from result files, and measures those that are missing.

A table lies between its marker and `<!-- end -->`. The marker names a layout, and has a line for each run:

    <!-- summary
    kbench --mode block | *_m1,*_m16 # Up to 16 tokens
    -->

After `|` come globs of the families or shapes to keep, so that several tables can share a run.
The layout `rows` shows every row. `summary` has a line for each run and baseline, with the title after `#`.

The lines of the layout `figures` run `kbench_gpu_tests` or `pytest`, and it shows what those tests record.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
MARKED_TABLE = re.compile(r"(<!-- (rows|summary|figures)\n(.*?)\n-->)\n.*?<!-- end -->", re.DOTALL)
RUN = re.compile(r"kbench (.*?)(?: \| (\S+))?(?: # (.*))?")

Json = dict[str, Any]
Cells = list[list[str]]


@dataclass
class Run:
    flags: str
    title: str
    gpu: str
    rows: list[Json]


def result_file(command: str, suffix: str, folder: Path) -> Path:
    return folder.resolve() / (re.sub(r"[^a-zA-Z0-9_.]+", "-", command).strip("-") + suffix)


def result_of(flags: str, kbench: Path, folder: Path) -> Json:
    path = result_file(flags, ".json", folder)
    if not path.exists():
        subprocess.run([kbench.resolve(), *shlex.split(flags), "--json-out", path], cwd=ROOT, check=False)
    result: Json = json.loads(path.read_text())
    if not result["complete"] or any("kernel_us" not in row for row in result["rows"]):
        raise SystemExit(f"{path} has rows without times: delete it to measure again")
    return result


def run_of(line: str, kbench: Path, folder: Path) -> Run:
    parts = RUN.fullmatch(line)
    if not parts:
        raise SystemExit(f"'{line}' in a table's marker is no kbench command")
    flags, globs, title = parts.groups("")
    result = result_of(flags, kbench, folder)
    rows = [
        row
        for row in result["rows"]
        if any(fnmatch(row[field], glob or "*") for field in ("kernel", "shape") for glob in globs.split(","))
    ]
    if not rows:
        raise SystemExit(f"no row matches '{line}'")
    return Run(flags, title, result["device"], rows)


def distinct(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))


def times(speedup: float) -> str:
    return f"{speedup:.2f}\u00d7"


def each_row(runs: list[Run]) -> Cells:
    rows = [row for run in runs for row in run.rows]

    def varies(field: str) -> bool:
        return len(distinct(row[field] for row in rows)) > 1

    def heading(field: str, general: str) -> str:
        return general if varies(field) else f"`{rows[0][field]}`"

    labels = {"kernel": "Family", "shape": "Shape", "impl": "Implementation", "baseline": "Baseline"}
    labels = {field: label for field, label in labels.items() if field == "shape" or varies(field)}
    durations = {
        "floor_us": "Floor",
        "kernel_us": heading("impl", "Time"),
        "baseline_us": heading("baseline", "The baseline's"),
    }
    cells = [[*labels.values(), *durations.values(), "Speedup"], ["---"] * len(labels) + ["---:"] * 4]
    for row in rows:
        figures = [f"{row[field]:.2f}" if field in row else "" for field in durations]
        cells.append([*(row[field] for field in labels), *figures, times(row["speedup"])])
    return cells


def summary_line(rows: list[Json]) -> list[str]:
    speedups = [row["speedup"] for row in rows]
    worst = min(rows, key=lambda row: row["speedup"])
    shares = [row["floor_us"] / row["kernel_us"] for row in rows if "floor_us" in row]
    return [
        f"`{worst['baseline']}`",
        str(len(rows)),
        times(geometric_mean(speedups)),
        f"{times(worst['speedup'])} ({worst['shape']})",
        times(max(speedups)),
        " to ".join(distinct(f"{end(shares):.0%}" for end in (min, max) if shares)),
    ]


def summary(runs: list[Run]) -> Cells:
    cells = [["Shapes", "Baseline", "Rows", "Geometric mean", "Worst", "Best", "Floor over time"]]
    cells.append(["---"] * 2 + ["---:"] * 5)
    for run in runs:
        for baseline in distinct(row["baseline"] for row in run.rows):
            cells.append([run.title, *summary_line([row for row in run.rows if row["baseline"] == baseline])])
    return cells


def method_of(runs: list[Run]) -> str:
    gpu = " and ".join(distinct(run.gpu for run in runs))
    timer, cache = (
        " and ".join(distinct(row[field] for run in runs for row in run.rows)) for field in ("timer", "cache")
    )
    commands = "; ".join(distinct(f"`kbench {run.flags}`" for run in runs))
    return f"{gpu}, {timer} timer, {cache} cache: {commands}"


def recorded_by(command: str, kbench: Path, folder: Path) -> list[tuple[str, str]]:
    """The names and values of the tests' properties."""
    path = result_file(command, ".xml", folder)
    program, *flags = shlex.split(command)
    programs = {
        "kbench_gpu_tests": [
            f"{kbench.resolve().parent}/tests/kbench_gpu_tests",
            f"--gtest_output=xml:{path}",
        ],
        "pytest": [sys.executable, "-m", "pytest", "-o", "junit_family=xunit1", f"--junitxml={path}"],
    }
    if program not in programs:
        raise SystemExit(f"'{command}' in a table's marker runs neither {' nor '.join(programs)}")
    if not path.exists():
        subprocess.run([*programs[program], *flags], cwd=ROOT, check=False)
    report = ElementTree.parse(path)
    properties = [(one.attrib["name"], one.attrib["value"]) for one in report.iter("property")]
    if not properties or any(one.tag in ("failure", "error", "skipped") for one in report.iter()):
        raise SystemExit(f"{path} has tests that did not pass, or no figures: delete it to measure again")
    return properties


def figures(commands: list[str], kbench: Path, folder: Path) -> tuple[Cells, str]:
    """The table and its method."""
    properties = [one for command in commands for one in recorded_by(command, kbench, folder)]
    cells = [["What", "Figure"], ["---", "---:"]]
    for what in distinct(name for name, _ in properties if name != "GPU"):
        values = [value for name, text in properties if name == what for value in text.split()]
        cells.append([what, " to ".join(distinct(end(values, key=float) for end in (min, max)))])
    gpu = " and ".join(distinct(value for name, value in properties if name == "GPU"))
    return cells, f"{gpu}: " + "; ".join(f"`{command}`" for command in commands)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the result files are kept")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/performance.md")
    parser.add_argument("--kbench", type=Path, default=ROOT / "build/kbench")
    parser.add_argument("--section", action="append", help="rewrite only the tables under this heading")
    options = parser.parse_args()

    def rewritten(marked: re.Match[str]) -> str:
        marker, layout, lines = marked.groups()
        if layout == "figures":
            cells, method = figures(lines.splitlines(), options.kbench, options.folder)
        else:
            runs = [run_of(line, options.kbench, options.folder) for line in lines.splitlines()]
            cells, method = (summary if layout == "summary" else each_row)(runs), method_of(runs)
        table = "".join(f"| {' | '.join(line)} |\n" for line in cells)
        return f"{marker}\n{table}\n{method}\n<!-- end -->"

    sections = re.split(r"^(?=## )", options.page.read_text("utf-8"), flags=re.MULTILINE)
    headings = [section.partition("\n")[0].removeprefix("## ") for section in sections]
    for heading in options.section or headings:
        if heading not in headings:
            raise SystemExit(f"{options.page} has no section '{heading}'")
        index = headings.index(heading)
        sections[index] = MARKED_TABLE.sub(rewritten, sections[index])
    options.page.write_text("".join(sections), "utf-8")


if __name__ == "__main__":
    main()
