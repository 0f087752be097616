"""The `kbench` fixture, in a test run of its own."""

import itertools
import json
import os
import subprocess
import sys

import pytest
from conftest import BUILD, check_schema

pytest.importorskip("torch")

TESTS = """
import time, pytest, torch

def note(kind):
    with open("log", "a") as log:
        log.write(f"{time.monotonic()} {kind}\\n")

@pytest.mark.parametrize("n", [1, 2, 3])
def test_right(kbench, n):
    def double(x):
        note(n)
        return x + x

    for _ in range(2):
        kbench.bench(double, lambda x: 2 * x, torch.randn(8), iters=2, rounds=2)

def test_wrong(kbench):
    kbench.check(lambda x: x, lambda x: 2 * x, torch.randn(8))
"""


def run_tests(folder, *flags):
    (folder / "test_mine.py").write_text(TESTS)
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "kbench.pytest_plugin",
        "--kbench-json",
        "rows.json",
        *flags,
    ]
    run = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert "1 failed, 3 passed" in run.stdout, run.stdout + run.stderr
    result = json.loads((folder / "rows.json").read_text())
    check_schema(result)
    return result["rows"]


def test_it_collects_every_row_and_check_only_times_none(kbench, tmp_path):
    rows = run_tests(tmp_path, "--kbench-check-only")
    assert [row["status"] for row in rows] == ["ok"] * 6 + ["wrong"]
    assert not any("kernel_us" in row for row in rows)
    assert rows[0]["repro"] == "pytest 'test_mine.py::test_right[1]'"
    kbench("report", "rows.json", "-o", "page.html")


def test_under_xdist_a_row_is_timed_alone(tmp_path):
    pytest.importorskip("xdist")
    rows = run_tests(tmp_path, "-p", "xdist.plugin", "-n", "3")
    assert sum("kernel_us" in row for row in rows) == 6
    callers = [line.split()[1] for line in (tmp_path / "log").read_text().splitlines()]
    assert sum(a != b for a, b in itertools.pairwise(callers)) <= 5, "calls of two rows interleaved"
