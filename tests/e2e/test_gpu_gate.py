"""The regression gate on real timings. It needs the GPU to itself."""

import itertools
import time

import pytest
from conftest import ROOT

pytestmark = pytest.mark.timed

RUNS = range(5)


def test_five_headline_sweeps_of_one_build_agree(gpu, record_figure):
    for run in RUNS:
        started = time.monotonic()
        gpu("--json-out", f"{run}.json", "--quiet")
        record_figure(
            "Seconds for the headline sweep, with its checks and tuning", round(time.monotonic() - started)
        )
    for old, new in itertools.permutations(RUNS, 2):
        # A regression exits with 4, which fails the call.
        print(gpu("compare", f"{old}.json", f"{new}.json").stdout.splitlines()[-1])
    sweeps = [gpu.read(f"{run}.json")["rows"] for run in RUNS]
    intervals = zip(*([row["speedup_ci"] for row in rows] for rows in sweeps), strict=True)
    overlaps = [a[0] <= b[1] and b[0] <= a[1] for row in intervals for a, b in itertools.combinations(row, 2)]
    overlapping = sum(overlaps) / len(overlaps)
    record_figure("Percent of a row's intervals that overlap between five sweeps", f"{100 * overlapping:.1f}")
    assert overlapping >= 0.9

    compute_bound = [row for row in itertools.chain(*sweeps) if row.get("bound") == "compute"]
    closest = max(row["floor_us"] / row["kernel_us"] for row in compute_bound)
    record_figure(
        "The highest compute floor in those sweeps, in percent of its row's time", round(100 * closest)
    )
    assert closest <= 1


def test_a_kernel_made_ten_percent_slower_is_flagged_every_time(gpu):
    flags = ("--artifact", ROOT / "tests/artifacts/faulty_geglu.cu", "--shape", "f32_4096x4096", "--quiet")
    for run, fault in itertools.product(RUNS, ("none", "tenth_slower")):
        gpu(*flags, "--define", f"FAULT={fault}", "--json-out", f"{fault}{run}.json")
    for old, new in itertools.product(RUNS, RUNS):
        table = gpu("compare", f"none{old}.json", f"tenth_slower{new}.json", status=4).stdout
        assert "1 slower" in table
