"""The real binary, on the CPU."""

import json
import os
import shlex
import subprocess

import pytest
from conftest import FAMILIES, ROOT, check_schema

CPU = ("--device", "cpu", "--iters", 2, "--rounds", 2)


def test_real_output_matches_the_schema(kbench, tmp_path):
    pytest.importorskip("jsonschema")
    run = kbench(*CPU, "--mode", "smoke", "--json-out", "new/folder/out.json")
    result = json.loads((tmp_path / "new/folder/out.json").read_text())
    check_schema(result)
    assert result["complete"]
    assert result["device"].startswith("CPU")
    assert {row["kernel"] for row in result["rows"]} == set(FAMILIES)
    assert {(row["status"], row["timer"], row["impl"]) for row in result["rows"]} == {
        ("ok", "wall", "oracle_fp32")
    }
    assert "geometric mean" in run.stdout
    assert "\x1b" not in run.stdout + run.stderr


def test_a_row_can_be_run_again_from_its_repro(kbench, tmp_path):
    (tmp_path / "my shapes.csv").write_text('name;R;D\n"it\'s, odd [1]";3;8\nother;1;1\n')
    for flags in (("--shapes", "my shapes.csv"), ("--dims", "T=2,3", "H=130", "kind=roundtrip")):
        row = kbench.rows(*CPU, *flags, "--seed", 7)[0]
        (again,) = kbench.rows(*shlex.split(row["repro"])[1:])
        assert (again["shape"], again["dims"], again["error"]) == (row["shape"], row["dims"], row["error"])


def test_a_roundtrip_times_each_direction(kbench):
    (row,) = kbench.rows(*CPU, "--shape", "roundtrip_tiny")
    assert row["details"]["quant_us"] > 0
    assert row["details"]["back_us"] > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--kernel gelgu", "did you mean 'geglu'"),
        ("--kernl geglu", "did you mean '--kernel'"),
        ("lsit", "did you mean 'list'"),
        ("--timer grahp", "did you mean 'graph'"),
        ("--impl tunde", "did you mean 'tuned'"),
        ("--iters 0", "must be at least 1"),
        ("--warmup -1", "must be at least 0"),
        ("--timeout nan", "positive number of seconds"),
        ("--device gpu", "not a whole number"),
        ("--mode smoke --shape tiny", "not both"),
        ("--dims T=0 H=128", "T=0 is too small"),
        ("--shapes missing.csv", "cannot read missing.csv"),
        ("--json-out /dev/null/out.json", "cannot write /dev/null/out.json"),
        ("--json-out .", "names a folder"),
        ("--device cpu --timer graph", "only --timer wall"),
        ("--device cpu --impl tuned", "need a GPU"),
    ],
)
def test_bad_usage_is_refused_before_a_device_is_opened(kbench, arguments, cause):
    assert cause in kbench.refusal(*arguments.split())


def test_the_cpu_is_never_chosen_silently(kbench):
    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    assert "--device cpu" in kbench("--mode", "smoke", status=3, env=no_gpu).stderr
    assert "missing  GPU" in kbench("doctor", status=3, env=no_gpu).stdout


def test_list_shows_families_then_shapes(kbench):
    assert "decode_c1024" not in kbench("list").stdout
    assert "kind=decode B=1 S=1 C=1024 K=4" in kbench("list", "--kernel", "conv1d").stdout


@pytest.mark.parametrize("script", ["run", "test"])
def test_the_scripts_say_what_to_install_without_a_toolkit(script):
    env = {**os.environ, "CUDACXX": "/nonexistent/nvcc"}
    run = subprocess.run([ROOT / "scripts" / script], env=env, capture_output=True, text=True, check=False)
    assert run.returncode == 2
    assert "Install the CUDA Toolkit" in run.stderr
