"""Python implementations of the built-in families. A test that takes `anywhere` runs on CPU and GPU."""

import subprocess
import sys

import pytest
from conftest import FAMILIES, failures

pytest.importorskip("torch")

GEGLU = ("--kernel", "geglu", "--dims", "R=64", "D=256", "dtype=f32", "--iters", 2, "--rounds", 2)
MINE = """
import os, torch
import torch.nn.functional as F

def right(x):
    gate, value = x.chunk(2, -1)
    return F.gelu(gate) * value

def writes(x, out, D):
    torch.mul(F.gelu(x[:, :D]), x[:, D:], out=out)

def returns_half(x):
    return right(x).half()

def raises(x):
    return x.no_such_method()

def reads_a_value(x):
    assert x.abs().max().item() > 0
    return right(x)

def names_its_process(x):
    print("process", os.getpid())
    return right(x) + 1

def wants_y(y):
    return y
"""


def test_a_function_writes_or_returns_and_a_failure_costs_one_row(anywhere, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    names = ["names_its_process", "raises", "returns_half", "wants_y", "writes", "right", "reads_a_value"]
    artifacts = [f"mine.py:{name}" for name in names]
    run = anywhere(
        *GEGLU, "--artifact", *artifacts, "--cache", "cold,warm", "--json-out", "out.json", status=1
    )
    rows = {row["impl"]: row for row in anywhere.read("out.json")["rows"]}
    assert [rows[f"mine.{name}"]["status"] for name in names] == [
        "wrong",
        "crashed",
        "wrong",
        "crashed",
        "ok",
        "ok",
        "ok",
    ]
    assert 'mine.py", line 16, in raises\n    return x.no_such_method()' in rows["mine.raises"]["message"]
    assert "with the dtype torch.float16" in rows["mine.returns_half"]["message"]
    assert "its parameter y has no default" in rows["mine.wants_y"]["message"]
    assert rows["mine.reads_a_value"]["timer"] == "wall"
    assert len({line for line in run.stderr.splitlines() if line.startswith("process")}) == 1


def test_supports_prepare_and_an_installed_module(kbench, tmp_path):
    (tmp_path / "site/package").mkdir(parents=True)
    (tmp_path / "site/package/kernels.py").write_text(
        MINE + "\ndef supports(R):\n    return None if R < 100 else 'too tall'\n"
        "def prepare(D):\n    return D\ndef prepared_one(x, out, prepared):\n    writes(x, out, prepared)\n"
    )
    flags = (
        "--backend",
        "installed",
        "--artifact",
        "package.kernels:prepared_one",
        "--device",
        "cpu",
        "--check-only",
    )
    rows = kbench.rows(
        *flags, "--kernel", "geglu", "--dims", "R=4,200", "D=8", env={"PYTHONPATH": str(tmp_path / "site")}
    )
    assert [row["status"] for row in rows] == ["ok", "unsupported"]
    assert "too tall" in rows[1]["message"]


def test_what_is_missing_is_named_and_cuda_families_need_none_of_it(kbench, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    (tmp_path / "mine.py").write_text("import no_such_package\ndef run(x): ...")
    (tmp_path / "broken.py").write_text("def run(x:\n")
    cpu = ("--device", "cpu", *GEGLU)
    assert (
        "-m pip install torch" in kbench(*cpu, "--impl", "torch_eager", "--python", "bare", status=3).stdout
    )
    assert "pip install no_such_package" in kbench(*cpu, "--artifact", "mine.py", status=3).stdout
    assert "install Python 3.10" in kbench.refusal(*cpu, "--artifact", "mine.py", "--python", "gone")
    assert "broken.py is not valid Python" in kbench.refusal(*cpu, "--artifact", "broken.py")
    kbench(*cpu, "--python", "gone")
    report = kbench("doctor", "--python", "bare", status=3, env={"CUDA_VISIBLE_DEVICES": ""}).stdout
    assert "bare/bin/python -m pip install triton" in report


def test_eager_pytorch_is_right_on_every_family(anywhere):
    rows = anywhere.rows("--mode", "smoke", "--impl", "torch_eager*", "--check-only")
    assert failures(rows) == []
    assert {row["kernel"] for row in rows} == set(FAMILIES)
    assert {row["precision"] for row in rows if row["kernel"] == "relax"} == {"fp32", "tf32", "bf16"}
    assert (
        failures(
            anywhere.rows("--kernel", "gemm", "--shape", "small_*", "--impl", "torch_eager", "--check-only")
        )
        == []
    )


def test_the_best_baseline_races_pytorch_too(anywhere):
    (row,) = anywhere.rows(*GEGLU, "--baseline", "best")
    assert row["status"] == "ok"
    assert all(
        name in row["details"]["baselines_raced"]
        for name in ("torch_eager", "torch_compile", row["best_baseline"])
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_compiled_pytorch_and_the_triton_starter_are_right(gpu, family):
    gpu("new", "--kernel", family, "-o", "mine.py")
    rows = gpu.rows(
        "--artifact", "mine.py", "--mode", "smoke", "--baseline", "torch_compile", "--iters", 4, "--rounds", 2
    )
    assert failures(rows) == []
    assert {(row["timer"], row["baseline_kind"]) for row in rows} == {("graph", "framework")}


def test_a_triton_starter_runs_on_the_cpu_in_its_interpreter(kbench):
    pytest.importorskip("triton")
    kbench("new", "--kernel", "geglu", "-o", "mine.py")
    assert failures(kbench.rows("--artifact", "mine.py", "--device", "cpu", *GEGLU[2:])) == []
