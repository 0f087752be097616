"""Why a kernel is wrong, and why it is slow, on kernels with one planted fault each."""

import json
import shlex
import shutil

import pytest
from conftest import CASES, ROOT

BUGS = ROOT / "tests/artifacts/planted_bugs.cu"
SLOW = ROOT / "tests/artifacts/planted_slow.cu"
CUBE = ("--dims", "M=1000", "N=1000", "K=1000", "dtype=f32")
QUICK = ("--rounds", 4, "--iters", 4, "--check", "basic")


def test_the_gemm_with_no_bug_is_right(gpu):
    (row,) = gpu.rows("--artifact", BUGS, *CUBE, "--check-only")
    assert row["status"] == "ok"


@pytest.mark.parametrize(
    ("bug", "fact"),
    [
        ("unwritten_tail", "in rows 992 to 999"),
        ("transposed_tile", "transposed within tiles of 32 by 32"),
        ("off_by_one", "shifted by 1 element"),
        ("missing_scale", "scaled by 2"),
        ("missing_barrier", "differ from each other"),
        ("too_many_threads", "2048 threads exceeds device maximum 1024"),
        ("reads_output", "reads an output before writing it"),
        ("last_column", "every column that is 31 modulo 32"),
    ],
)
def test_the_message_points_to_the_bug(gpu, bug, fact):
    (row,) = gpu.rows("--artifact", BUGS, "--define", f"BUG={bug}", *CUBE, "--check-only", status=1)
    print(row["message"])
    assert fact in row["message"]


def test_shrink_keeps_a_dropped_k_tail(gpu):
    (row,) = gpu.rows("--artifact", BUGS, "--define", "BUG=dropped_k_tail", *CUBE, "--shrink", status=1)
    print(row["shrunk_repro"])
    (small,) = gpu.rows(*shlex.split(row["shrunk_repro"])[1:], status=1)
    assert small["status"] == "wrong"
    assert max(small["dims"][name] for name in "MNK") < 64
    assert small["dims"]["K"] % 32 != 0


@pytest.mark.parametrize("kind", ["captured", "traced"])
def test_a_timed_row_has_its_launches(gpu, kind):
    artifact = CASES / ("fork_join.cu" if kind == "captured" else "default_stream.cu")
    (row,) = gpu.rows("--artifact", artifact, "--dims", "R=256", "D=4096", *QUICK)
    assert row["timer"] == ("graph" if kind == "captured" else "wall")
    for launch in row["launches"] + row["baseline_launches"]:
        assert launch["name"] != "unnamed"
        assert launch["registers"] > 0
        assert 0 < launch["occupancy"] <= 1


def test_libraries_and_triton_have_their_launches(gpu):
    pytest.importorskip("triton")
    gpu("new", "--kernel", "gemm", "-o", "mine.py")
    (row,) = gpu.rows("--artifact", "mine.py", "--dims", "M=512", "N=512", "K=512", *QUICK)
    for launch in row["launches"] + row["baseline_launches"]:
        assert launch["name"] != "unnamed"
        assert min(launch["registers"], launch["shared_bytes"]) > 0


def test_a_breakdown_shows_kernels_that_overlap(gpu, doctor):
    if "sm_90" not in doctor.stdout:
        pytest.skip("needs a Hopper GPU")
    run = gpu("--shape", "pi05_decoder", "--breakdown", "--json-out", "-", *QUICK)
    print(run.stderr)
    first, second = json.loads(run.stdout)["rows"][0]["timeline"]
    assert second["start_us"] < first["end_us"] < second["end_us"]
    assert "own us" in run.stderr


def explained(gpu, *flags):
    if not shutil.which("ncu"):
        pytest.skip("needs ncu")
    (row,) = gpu.rows(*flags, "--explain", *QUICK)
    if not row.get("counters"):
        pytest.skip(row["warnings"][-1])
    print(row["findings"])
    return row


@pytest.mark.timed
@pytest.mark.parametrize(
    ("cause", "finding"),
    [
        ("uncoalesced", "Uncoalesced loads"),
        ("bank_conflicts", "Bank conflicts"),
        ("spills", "Spills"),
        ("few_blocks", "Too few blocks"),
        ("shared_memory", "held down by shared memory"),
        ("rereads", "many times from DRAM"),
    ],
)
def test_the_first_finding_names_the_cause(gpu, cause, finding):
    row = explained(gpu, "--artifact", SLOW, "--define", f"CAUSE={cause}", "--shape", "f32_4096x4096")
    assert finding in row["findings"][0]
    assert any("local memory" in warning for warning in row["warnings"]) == (cause == "spills")


@pytest.mark.timed
def test_a_product_without_tensor_cores_is_told_so(gpu):
    gpu("new", "--kernel", "gemm", "-o", "mine.cu")
    row = explained(gpu, "--artifact", "mine.cu", "--dims", "M=1024", "N=1024", "K=1024")
    assert row["findings"][0].startswith("No tensor cores")


@pytest.mark.timed
def test_a_kernel_at_its_floor_has_nothing_to_gain(gpu):
    (finding,) = explained(gpu, "--shape", "bf16_4096x14336")["findings"]
    assert finding.startswith("Nothing to gain")
