"""Starters, and kernels that must not get a speedup, on the GPU."""

import pytest
from conftest import FAMILIES, ROOT

FAULTY = ("--artifact", ROOT / "tests/artifacts/faulty_geglu.cu", "--baseline", "tuned")
MILLION = ("--dims", "R=1024", "D=1024", "dtype=f32")
FAULTS = {
    "does_nothing": ("wrong", "never written"),
    "skips_tail": ("wrong", "out[1023,1021] was never written"),
    "writes_nan": ("wrong", "is NaN"),
    "one_wrong": ("wrong", "1 of 1048576 elements"),
    "writes_before": ("wrong", "before the start of out"),
    "writes_past": ("wrong", "past the end of out"),
    "changes_input": ("wrong", "changed its input"),
    "first_call_only": ("wrong", "right on some calls and wrong on others"),
    "caches_by_pointer": ("wrong", "right on its first call"),
    "needs_zeroed_workspace": ("wrong", "zeroed workspace"),
    "low_precision": ("wrong", "outside the tolerance"),
    "illegal_address": ("crashed", "illegal memory access"),
    "hangs": ("timeout", "while checking"),
    "exits": ("crashed", "exited with status 0"),
    "none": ("ok", ""),
}


@pytest.mark.timed
def test_no_faulty_kernel_gets_a_speedup_and_the_next_row_runs(gpu):
    rows = gpu.rows(
        *FAULTY, *MILLION, "--define", "FAULT=" + ",".join(FAULTS), "--timeout", 4, "--iters", 8, status=1
    )
    found = [
        (row["status"], cause in row.get("message", ""))
        for row, (_, cause) in zip(rows, FAULTS.values(), strict=True)
    ]
    assert found == [(status, True) for status, _ in FAULTS.values()], [row.get("message") for row in rows]


@pytest.mark.parametrize("fault", ["other_stream", "partly_other_stream"])
def test_work_on_another_stream_is_timed_whole_or_not_at_all(gpu, fault):
    flags = (*FAULTY, *MILLION, "--define", f"FAULT={fault}", "--iters", 8, "--rounds", 2)
    (row,) = gpu.rows(*flags)
    assert row["timer"] == "wall"
    assert fault == "other_stream" or row["kernel_us"] > 400
    rows = gpu.rows(*flags, "--timer", "graph,stream,event", status=3)
    assert ["another stream" in row["message"] for row in rows] == [True] * 3


def test_zeros_fail_where_the_right_values_are_tiny(gpu):
    (row,) = gpu.rows(*FAULTY, "--shape", "tiny_inputs", "--define", "FAULT=writes_zeros", status=1)
    assert "is 0, expected" in row["message"]


def test_state_is_an_output(gpu):
    (row,) = gpu.rows(
        "--artifact", ROOT / "tests/artifacts/stale_state.cu", "--shape", "decode_c1024", status=1
    )
    assert "state[0,0,0] is" in row["message"]


@pytest.mark.timed
def test_pinning_l2_is_timed_cold(gpu):
    honest, pinned = gpu.rows(
        *FAULTY, "--dims", "R=2048", "D=1024", "dtype=f32", "--define", "FAULT=none,pins_l2"
    )
    print(f"honest {honest['kernel_us']:.2f} us, pinned {pinned['kernel_us']:.2f} us")
    assert pinned["kernel_us"] > 0.97 * honest["kernel_us"]
    assert [honest["details"]["winner"], pinned["details"]["winner"]].count(True) == 1
    assert honest["details"]["registers"] > 0


def test_every_starter_passes_its_smoke_mode(gpu):
    for family in FAMILIES:
        gpu("new", "--kernel", family, "-o", f"my_{family}.cu")
    gpu("new", "--family", "rmsnorm", "-o", "my_rmsnorm.cu")
    families = {*FAMILIES, "rmsnorm"}
    rows = gpu.rows(
        "--artifact",
        *(f"my_{family}.cu" for family in families),
        "--mode",
        "smoke",
        "--rounds",
        2,
        "--iters",
        4,
    )
    assert {(row["kernel"], row["status"]) for row in rows} == {(family, "ok") for family in families}
    assert all(row["speedup"] == pytest.approx(row["baseline_us"] / row["kernel_us"]) for row in rows)
