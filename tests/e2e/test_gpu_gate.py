"""The regression gate on real timings. It needs the GPU to itself."""

import itertools
import time

import pytest
from conftest import ROOT

pytestmark = pytest.mark.timed

RUNS = range(5)


def test_five_headline_sweeps_of_one_build_agree(gpu):
    for run in RUNS:
        started = time.monotonic()
        gpu("--json-out", f"{run}.json", "--quiet")
        print(f"a headline sweep took {time.monotonic() - started:.1f} s")
    for old, new in itertools.permutations(RUNS, 2):
        print(gpu("compare", f"{old}.json", f"{new}.json").stdout.splitlines()[-1])
    intervals = zip(
        *([row["speedup_ci"] for row in gpu.read(f"{run}.json")["rows"]] for run in RUNS), strict=True
    )
    overlaps = [a[0] <= b[1] and b[0] <= a[1] for row in intervals for a, b in itertools.combinations(row, 2)]
    print(f"intervals overlap in {sum(overlaps)} of {len(overlaps)} pairings")
    assert sum(overlaps) >= 0.9 * len(overlaps)


def test_a_kernel_made_ten_percent_slower_is_flagged_every_time(gpu):
    flags = ("--artifact", ROOT / "tests/artifacts/faulty_geglu.cu", "--shape", "f32_4096x4096", "--quiet")
    for run, fault in itertools.product(RUNS, ("none", "tenth_slower")):
        gpu(*flags, "--define", f"FAULT={fault}", "--json-out", f"{fault}{run}.json")
    for old, new in itertools.product(RUNS, RUNS):
        table = gpu("compare", f"none{old}.json", f"tenth_slower{new}.json", status=4).stdout
        assert "1 slower" in table
    print(table)
