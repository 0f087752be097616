"""The regression gate on real timings. It needs the card to itself."""

import itertools
import time

from conftest import ROOT

RUNS = range(5)


def test_five_headline_sweeps_of_one_build_show_no_regression(gpu):
    for run in RUNS:
        started = time.monotonic()
        gpu("--json-out", f"{run}.json", "--quiet")
        print(f"a headline sweep took {time.monotonic() - started:.1f} s")
    for old, new in itertools.permutations(RUNS, 2):
        print(gpu("compare", f"{old}.json", f"{new}.json").stdout.splitlines()[-1])


def test_a_kernel_made_ten_percent_slower_is_flagged_every_time(gpu):
    flags = ("--artifact", ROOT / "tests/artifacts/faulty_geglu.cu", "--shape", "f32_4096x4096", "--quiet")
    for run, fault in itertools.product(RUNS, ("none", "tenth_slower")):
        gpu(*flags, "--define", f"FAULT={fault}", "--json-out", f"{fault}{run}.json")
    for old, new in itertools.product(RUNS, RUNS):
        table = gpu("compare", f"none{old}.json", f"tenth_slower{new}.json", status=4).stdout
        assert "1 slower" in table
    print(table)
