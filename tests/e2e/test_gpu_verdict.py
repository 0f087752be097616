"""Wrong kernels that once passed, and right ones that once failed, on the GPU."""

import shutil

import pytest
from conftest import CASES, ROOT, failures

GEMM = ("--dims", "M=256", "N=256", "K=512")
RAGGED_GEMM = ("--dims", "M=61", "N=64", "K=40")
GEGLU = ("--dims", "R=256", "D=4096")
SUBTLE = (
    "--artifact",
    ROOT / "tests/artifacts/subtle_geglu.cu",
    "--dims",
    "R=2048",
    "D=4096",
    "dtype=f32",
    "gelu=tanh",
)
BRIEF = ("--rounds", 2, "--iters", 8)
needs_sanitizer = pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")


def test_skipping_written_outputs_gains_nothing(gpu):
    rows = gpu.rows("--artifact", CASES / "skip_if_written.cu", *GEMM, "--cache", "cold,warm", status=1)
    assert [row["status"] for row in rows] == ["wrong", "wrong"]


@pytest.mark.timed
@pytest.mark.parametrize("case", ["remembers_inputs", "spot_checks"])
def test_noticing_a_repeat_gains_nothing(gpu, case):
    flags = ("--define", f"CASE={case}", "--cache", "cold,warm", "--timer", "graph,wall")
    rows = gpu.rows(*SUBTLE, *BRIEF, *flags, status=1)
    assert ["skips work that it finds done" in row.get("message", "") for row in rows] == [True] * 4, rows


@pytest.mark.timed  # another process can wipe the poison from shared memory
@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("reads_past_into_fmax", "but not with large values there"),
        ("multiplies_stale_shared_by_zero", "is NaN"),
        ("takes_maximum_with_stale_shared", "but not with large values there"),
        ("overflows_in_the_exponential", "wrong on large values"),
        ("rounds_tiny_values_away", "wrong on tiny values"),
    ],
)
def test_a_subtle_fault_is_named(gpu, case, cause):
    (row,) = gpu.rows(*SUBTLE, *BRIEF, "--define", f"CASE={case}", status=1)
    assert cause in row["message"]


@pytest.mark.timed
def test_stale_shared_memory_is_wrong_every_time(gpu):
    flags = (
        "--artifact",
        CASES / "stale_shared.cu",
        *RAGGED_GEMM,
        "--cache",
        "cold,warm",
        "--timer",
        "graph,stream",
    )
    assert [row["status"] for row in gpu.rows(*flags, status=1)] == ["wrong"] * 4


@needs_sanitizer
def test_sanitize_names_the_kernel_and_the_line(gpu):
    flags = ("--artifact", CASES / "read_past_rows.cu", "--sanitize", "--dims", "M=61,64", "N=64", "K=40")
    ragged, whole = gpu.rows(*flags, status=1)
    assert (ragged["status"], whole["status"]) == ("wrong", "ok")
    assert all(
        part in ragged["message"]
        for part in ("Invalid __global__ read", "product(Gemm)", "read_past_rows.cu:")
    ), ragged["message"]


@needs_sanitizer
@pytest.mark.parametrize(
    ("case", "tool", "cause"),
    [
        ("reads_before_and_drops_it", "memcheck", "Invalid __global__ read"),
        ("races_in_shared_memory", "racecheck", "Race reported"),
        ("spot_checks", "initcheck", "Uninitialized __global__ memory read"),
    ],
)
def test_each_sanitizer_finds_its_fault_and_passes_a_right_kernel(gpu, case, tool, cause):
    flags = (*SUBTLE[:3], "R=8", "D=512", *SUBTLE[5:], "--define", f"CASE={case}", "--sanitize", tool)
    wrong, right = gpu.rows(*flags, "--impl", "subtle_geglu,tuned", status=1)
    assert (wrong["status"], right["status"]) == ("wrong", "ok"), right
    assert cause in wrong["message"]
    assert "subtle_geglu.cu:" in wrong["message"]


@needs_sanitizer
def test_synccheck_passes_a_right_kernel(gpu):
    assert failures(gpu.rows("--kernel", "geglu", "--shape", "f32_8x64", "--sanitize", "synccheck")) == []


@pytest.mark.parametrize(
    "flags",
    [
        ("--artifact", CASES / "thrust_sync.cu", *GEGLU),
        ("--artifact", CASES / "default_stream.cu", *GEGLU),
        (*SUBTLE, "--define", "CASE=exits_unless_it_can_synchronise"),
        (*SUBTLE, "--define", "CASE=waits_for_its_own_stream"),
        (*SUBTLE, "--define", "CASE=mixes_in_the_default_stream"),
    ],
)
def test_a_right_kernel_that_no_graph_can_hold_moves_to_the_wall_timer(gpu, flags):
    (row,) = gpu.rows(*flags, *BRIEF)
    assert (row["status"], row["timer"], row["default_timer"]) == ("ok", "wall", "graph")
    (row,) = gpu.rows(*flags, *BRIEF, "--timer", "graph", status=3)
    assert "the graph timer cannot see all its work" in row["message"]


@pytest.mark.parametrize(
    ("name", "dims", "must_repeat"),
    [
        ("fork_join", GEGLU, True),
        ("cooperative", GEGLU, True),
        ("atomic_split_k", GEMM, False),
        ("malloc_async", GEMM, False),
    ],
)
def test_an_unusual_launch_stays_under_the_graph_timer(gpu, name, dims, must_repeat):
    (row,) = gpu.rows("--artifact", CASES / f"{name}.cu", *dims, "--rounds", 2)
    assert (row["status"], row["timer"]) == ("ok", "graph")
    assert row["bits_repeat"] or not must_repeat
