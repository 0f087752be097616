"""The examples, the kinds of gemm, and the cases of tests/artifacts, on the GPU."""

import re

import pytest
from conftest import CASES, EXAMPLES, failures

# For each example: what to replace to make it subtly wrong, and what the verdict must then say.
TWINS = {
    "embedding": ("ids[blockIdx.x] * words", "(ids[blockIdx.x] & 0xffff) * words", r"out\["),
    "topk": (
        "indices[row * k + rank] = int(best);",
        "indices[row * k + rank] = int(best) & 0x7f;",
        "where x is not",
    ),
    "residual_norm": (
        "squares += float(sum) * float(sum);",
        "if (i > 63) squares += float(sum) * float(sum);",
        r": x(\[| has a relative L2 error)",
    ),
    "int4_gemv": ("word >> 4 * i & 15", "word >> 4 * (i ^ 1) & 15", r"out\["),
}


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_is_right_cold_and_warm(gpu, example):
    gpu("new", "--example", example, "-o", "example.cu")
    for iters in (1, 200):
        rows = gpu.rows("--artifact", "example.cu", "--cache", "cold,warm", "--iters", iters, "--rounds", 2)
        assert [(row["status"], row["cache"]) for row in rows] == [("ok", "cold"), ("ok", "warm")]
        assert not any("wrong on" in warning for row in rows for warning in row["warnings"])


@pytest.mark.parametrize("example", EXAMPLES)
def test_its_twin_is_wrong(gpu, tmp_path, example):
    right, wrong, cause = TWINS[example]
    source = gpu("new", "--example", example).stdout
    assert right in source
    (tmp_path / "twin.cu").write_text(source.replace(right, wrong))
    (row,) = gpu.rows("--artifact", "twin.cu", status=1)
    assert row["status"] == "wrong"
    assert re.search(cause, row["message"])


@pytest.mark.timed
def test_a_gather_keeps_to_its_floor_and_is_slower_cold(gpu):
    gpu("new", "--example", "embedding", "-o", "example.cu")
    cold, warm = gpu.rows("--artifact", "example.cu", "--cache", "cold,warm")
    print([(row["kernel_us"], row["floor_us"]) for row in (cold, warm)])
    assert all(row["floor_us"] < 1.05 * row["kernel_us"] for row in (cold, warm))
    assert cold["kernel_us"] > 1.2 * warm["kernel_us"]


@pytest.mark.parametrize("iters", [1, 200])
def test_a_right_kernel_in_place_is_ok_at_any_iters(gpu, iters):
    rows = gpu.rows(
        "--artifact", CASES / "in_place.cu", "--cache", "warm,cold", "--iters", iters, "--rounds", 2
    )
    assert failures(rows) == []


def test_cublas_links_without_a_flag(gpu):
    assert (
        failures(gpu.rows("--artifact", CASES / "cublas_handle.cu", "--dims", "M=256", "N=256", "K=512"))
        == []
    )


def test_the_starter_is_right_on_every_kind_of_gemm_and_sgemm_is_compute_bound(gpu):
    gpu("new", "--kernel", "gemm", "-o", "mine.cu")
    rows = gpu.rows("--artifact", "mine.cu", "--mode", "kinds", "--iters", 1, "--rounds", 2)
    assert failures(rows) == []
    assert {row["bound"] for row in rows if row["shape"].startswith("square_4096")} == {"compute"}
