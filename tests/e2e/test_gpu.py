"""The built-in kernels through the real binary."""

import shutil
import subprocess

import pytest
from conftest import BUILD, failures

# Between them these reach every kernel's edges, and are small enough for racecheck.
SANITIZED = {
    "streaming": "--kernel conv1d,geglu,fp8_cast,norm,softmax --mode smoke",
    "rows": "--shape layer_odd_*,log_masked_* --dims rows=3 width=1001,4096,40001",
    "passes": "--kernel norm --dims rows=1 width=140001 residual=true",
    "edges": "--shape short_*,odd_c1023,odd_split_c37,one_channel,f32_7x333,odd_h131,*_partial_h1368",
    "decode": "--shape decode_c1024",
    "fp8_mlp": "--kernel fp8_mlp --shape tiny,tiny_ragged,smallest,m129 --baseline tuned",
    "gemm": "--kernel gemm --shape tiny*,odd --baseline tuned",
    "repacked": "--kernel gemm --dims M=40 N=73 K=301 dtype=bf16,f32,i8 layout=nt --baseline tuned",
    "split": "--kernel gemm --dims M=70 N=200 K=4096 dtype=bf16,e4m3 --baseline tuned",
    "parts": "--kernel gemm --dims M=40 N=73 K=32768 dtype=bf16,e4m3 bias=1 --baseline tuned",
    "swapped": "--kernel gemm --dims M=40,300 N=3072 K=256 bias=1 --baseline tuned",
    "skinny": "--kernel gemm --dims M=19 N=73 K=4112 dtype=bf16,e4m3 batch=2 bias=1 --baseline tuned",
    "tiled_mlp": "--kernel fp8_mlp --dims M=520 K=64 H=512 N=64 --baseline tuned",
    "kinds": "--kernel gemm --shape small_* --baseline tuned",
    "attention": "--kernel attention --dims batch=1 seq=200 kv_seq=350 heads=2 kv_heads=1 head_dim=64,128 "
    "causal=0,1 std=1,6 --baseline tuned",
    "paged_decode": "--kernel paged_decode --mode smoke --baseline tuned",
    "block_scaled": "--mode block_edge --baseline tuned",
    "w4a16": "--kernel w4a16 --mode smoke --baseline tuned",
    "grouped": "--kernel grouped_gemm --dims tokens=150 experts=5 top_k=2 N=136 K=272 dtype=bf16,e4m3 skew=2 "
    "--baseline tuned",
    "relax": "--kernel relax --shape tiny,tiny_head64 --impl tuned --baseline tuned_bf16",
}
# Of kbench_gpu_tests, for plans that no small shape gets by itself.
SANITIZED_TESTS = [
    "RandomPlansOfFp8Mlp",
    "RandomPlansOfGemm",
    "RandomPlansThatPromote",
    "LayerNormInTurns",
    "RelaxAttendsInItsProjection",
]


@pytest.mark.parametrize("mode", ["smoke", "full", "edge", "block_edge"])
def test_every_row_of_a_mode_is_ok(gpu, doctor, mode):
    if "sm_90" not in doctor.stdout:
        pytest.skip("needs a Hopper GPU")
    assert failures(gpu.rows("--mode", mode, "--iters", 3, "--rounds", 2)) == []


def test_every_timer_and_cache(gpu):
    rows = gpu.rows(
        "--shape",
        "gqa_s8_c10240",
        "--timer",
        "graph,stream,event,wall",
        "--cache",
        "cold,warm",
        "--iters",
        20,
        "--rounds",
        4,
    )
    assert len(rows) == 8
    assert failures(rows) == []


def test_a_shape_too_big_gives_bytes_needed_and_free(gpu):
    big, small = gpu.rows("--kernel", "geglu", "--dims", "R=100000000,1", "D=4096", "--check-only")
    assert (big["status"], small["status"]) == ("unsupported", "ok")
    assert "are free" in big["message"]


def test_a_breakdown_counts_each_kernel(gpu):
    (row,) = gpu.rows("--shape", "bf16_16x14336", "--breakdown", "--rounds", 2)
    assert [(kernel["count"], kernel["name"].split("<")[0]) for kernel in row["breakdown"]] == [
        (1, "geglu::gate_rows")
    ]
    assert len(row["baseline_breakdown"]) == 2
    assert 0.5 < row["breakdown"][0]["total_us"] < 20


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("group", [*SANITIZED, *SANITIZED_TESTS])
def test_compute_sanitizer_is_clean(gpu, tool, group):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    command = ["compute-sanitizer", "--tool", tool, "--target-processes", "all", "--error-exitcode", "9"]
    # Under racecheck, the harness's own kernels and the harder inputs would take minutes.
    checks = ["--check", "basic"] if tool == "racecheck" else []
    if tool == "racecheck":
        command += ["--kernel-name-exclude", "kns=6kbench3gpu"]
    if group in SANITIZED:
        command += [gpu.path, *SANITIZED[group].split(), "--check-only", "--no-guards", *checks]
    else:
        command += [BUILD / "tests/kbench_gpu_tests", f"--gtest_filter=*.{group}*"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if "Device not supported" in run.stdout:
        pytest.skip("compute-sanitizer does not support this device")
    assert run.returncode == 0, run.stdout[:4000] + run.stderr[:2000]
    assert "SUMMARY: 0 " in run.stdout
    assert group in SANITIZED or "[  PASSED  ] 1 test" in run.stdout


def test_ncu_sees_one_call_in_the_profile_range(gpu):
    if not shutil.which("ncu"):
        pytest.skip("needs ncu")
    ncu = [
        "ncu",
        "--target-processes",
        "all",
        "--clock-control",
        "none",
        "--nvtx",
        "--nvtx-include",
        "kbench/",
    ]
    command = [*ncu, "--metrics", "gpu__time_duration.sum", gpu.path, "--shape", "bf16_16x14336", "--profile"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if "Failed to initialize the profiler" in run.stdout or "ERR_NVGPUCTRPERM" in run.stdout:
        pytest.skip("ncu may not read this GPU's counters")
    assert run.stdout.count("gpu__time_duration.sum") == 1, run.stdout + run.stderr
    assert "gate_rows" in run.stdout
