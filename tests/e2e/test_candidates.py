"""Many solutions of one problem, and variants of one Python file."""

import re
import shlex

import pytest

pytest.importorskip("torch")

QUICK = ("--device", "cpu", "--iters", 2, "--rounds", 4)
PROBLEM = """
import time, torch
class Model(torch.nn.Module):
    def forward(self, x):
        time.sleep(0.002)
        return 2 * x
def get_inputs():
    return [torch.randn(64)]
"""
SOLUTION = """
import time, torch
DELAY_MS = 1
FACTOR: int = 2
NAME = "plain"
DTYPE = torch.float32
SECONDS = DELAY_MS / 1000
class ModelNew(torch.nn.Module):
    def forward(self, x):
        assert NAME in ("plain", "7")
        time.sleep(SECONDS)
        return FACTOR * x.to(DTYPE).to(x.dtype)
"""


@pytest.fixture
def files(tmp_path):
    for name in ("problems/ref.py", "problems/other.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(PROBLEM)
    for name in ("mine.py", "a/ref_try.py", "b/ref_try.py", "a/other_try.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(SOLUTION)
    return ("--problem", "problems/ref.py", "--artifact", "mine.py")


def run_again(kbench, row, **options):
    (again,) = kbench.rows(*shlex.split(row["repro"])[1:], **options)
    assert [again[key] for key in ("kernel", "impl", "status")] == [
        row[key] for key in ("kernel", "impl", "status")
    ]


def test_define_sweeps_top_level_constants(kbench, files):
    rows = kbench.rows(*files, *QUICK, "--define", "DELAY_MS=20,1", "FACTOR=2,3", "NAME=7", status=1)
    assert {row["impl"]: row["details"].get("rank", row["status"]) for row in rows} == {
        "mine+DELAY_MS=20+FACTOR=2": 2,
        "mine+DELAY_MS=20+FACTOR=3": "wrong",
        "mine+DELAY_MS=1+FACTOR=2": 1,
        "mine+DELAY_MS=1+FACTOR=3": "wrong",
    }
    run_again(kbench, rows[3], status=1)


def test_a_define_may_be_an_expression_and_a_bad_one_costs_only_its_variant(kbench, files):
    rows = kbench.rows(*files, *QUICK, "--define", "DTYPE=torch.float64,torch.bfloat16,nothing,1+", status=1)
    assert [row["status"] for row in rows] == ["ok", "wrong", "crashed", "crashed"]
    assert "'nothing' is not defined" in rows[2]["message"]
    assert "no Python expression" in rows[3]["message"]
    assert "DELAY_MS" in kbench.refusal(*files, *QUICK, "--define", "DELAY_M=1,2")


def test_a_triton_constant_stays_a_constexpr(kbench, files, tmp_path):
    pytest.importorskip("triton")
    (tmp_path / "mine.py").write_text("""
import torch, triton, triton.language as tl
FACTOR = tl.constexpr(1)
@triton.jit
def scale(x, out):
    tl.store(out + tl.arange(0, 64), tl.load(x + tl.arange(0, 64)) * FACTOR.value)
class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        scale[(1,)](x, out)
        return out
""")
    rows = kbench.rows(*files, "--device", "cpu", "--check-only", "--define", "FACTOR=2,3", status=1)
    assert [row["status"] for row in rows] == ["ok", "wrong"]


def test_repro_names_only_the_rows_own_files(kbench, files):
    solutions = ("a/ref_try.py", "b/ref_try.py", "a/other_try.py")
    rows = kbench.rows("--problem", "problems", "--artifact", *solutions, *QUICK)
    (row,) = (row for row in rows if row["impl"] == "b/ref_try")
    assert [word for word in shlex.split(row["repro"]) if word.endswith(".py")] == [
        "problems/ref.py",
        "b/ref_try.py",
    ]
    run_again(kbench, row)


def test_clearly_slower_variants_are_dropped_and_the_winner_is_not(kbench, files):
    flags = (*files, *QUICK, "--define", "DELAY_MS=10,40,1,30", "--json-out", "out.json")
    assert "2 ok, 2 dropped as slower" in kbench(*flags, "--drop-slow-above", 3).stdout
    rows = kbench.read("out.json")["rows"]
    assert [row["details"].get("rank") for row in rows] == [2, None, 1, None]
    assert "dropped at about" in rows[1]["message"]
    assert "4 ok" in kbench(*flags).stdout


@pytest.mark.parametrize("own_flags, limit", [((), "4096"), (("--drop-slow-above=3",), "3")])
def test_a_nightly_drops_no_variant_unless_it_is_told_to(kbench, files, tmp_path, own_flags, limit):
    kbench("nightly", "--dir", "nights", "--", *files, *QUICK, "--define=DELAY_MS=1,2", *own_flags)
    (result,) = (tmp_path / "nights/runs").glob("*/result.json")
    command = " ".join(kbench.read(result)["environment"]["command"])
    assert re.findall(r"--drop-slow-above[ =](\d+)", command) == [limit]
