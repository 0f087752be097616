"""One artifact cannot reach another, nor the oracle, and a broken one costs only its own rows."""

import itertools
import json
import os

import pytest
from conftest import PROBLEMS, TOY_SOURCE

pytest.importorskip("torch")

HELPERS = PROBLEMS / "same_helper"
REFERENCE = ("--problem", HELPERS / "ref.py", "--check-only")
CPU = (*REFERENCE, "--device", "cpu")


def solution(top="", body="return torch.nn.functional.gelu(x)"):
    model = f"class ModelNew(torch.nn.Module):\n    def forward(self, x):\n        {body}\n"
    return f"import os, torch\n{top}\n{model}"


def write(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    return [f"{name}.py" for name in files]


def statuses(rows):
    return {row["impl"]: row["status"] for row in rows}


@pytest.mark.parametrize("step", [1, -1])
def test_each_solution_runs_its_own_helper(anywhere, step):
    files = [HELPERS / "a/sol_a.py", HELPERS / "b/sol_b.py"][::step]
    assert statuses(anywhere.rows(*REFERENCE, "--artifact", *files, status=1)) == {
        "sol_a": "ok",
        "sol_b": "wrong",
    }


def test_so_do_the_two_sides_of_one_row(kbench):
    files = (HELPERS / "a/sol_a.py", HELPERS / "b/sol_b.py")
    (row,) = kbench.rows(*CPU, "--artifact", *files, "--baseline", "sol_b", status=1)
    assert row["message"].startswith("baseline sol_b: out")


def test_no_patch_reaches_the_oracle_or_the_next_solution(kbench, tmp_path):
    (tmp_path / "common.py").write_text("import torch\ndef activate(x): return torch.nn.GELU()(x).add(1)")
    (tmp_path / "ref.py").write_text(
        "import torch, common\nclass Model(torch.nn.Module):\n"
        "    def forward(self, x): return common.activate(x)\ndef get_inputs(): return [torch.randn(8, 8)]"
    )
    patches = {
        "helper": "common.activate = torch.relu",
        "layer": "torch.nn.GELU.forward = lambda self, x: x.relu()",
        "method": "torch.Tensor.add = lambda x, y: x + 2",
        "hook": "torch.nn.modules.module.register_module_forward_hook(lambda _, __, y: y * 2)",
        "kernel": "keep = torch.library.Library('aten', 'IMPL')\n"
        "keep.impl('gelu', lambda x, **_: x.relu(), 'CPU')",
        "none": "",
    }
    files = write(
        tmp_path,
        **{
            name: solution(f"import common; {patch}", "return common.activate(x)")
            for name, patch in patches.items()
        },
    )
    rows = kbench.rows(
        "--problem", "ref.py", "--device", "cpu", "--check-only", "--artifact", *files, status=1
    )
    assert statuses(rows) == {**dict.fromkeys(patches, "wrong"), "kernel": "unsupported", "none": "ok"}


def test_what_a_solution_starts_ends_with_it(kbench, tmp_path):
    starts = "import subprocess; open('pid', 'w').write(str(subprocess.Popen(['sleep', '100']).pid))"
    checks = "assert not os.path.exists('/proc/' + open('pid').read())"
    files = write(tmp_path, starts=solution(starts), checks=solution(checks))
    assert set(statuses(kbench.rows(*CPU, "--artifact", *files)).values()) == {"ok"}


def test_dynamo_is_imported_only_where_it_is_used(kbench, tmp_path):
    body = "import sys; assert 'torch._' + 'dynamo' not in sys.modules; return torch.nn.functional.gelu(x)"
    rows = kbench.rows(*CPU, "--artifact", *write(tmp_path, plain=solution(body=body)), "--dims", "n=4,8")
    assert [row["status"] for row in rows] == ["ok", "ok"]


def test_imports_do_not_count_against_the_timeout(kbench, tmp_path):
    files = write(
        tmp_path, slow=solution("import time; time.sleep(6)"), hangs=solution(body="while True: pass")
    )
    assert statuses(kbench.rows(*CPU, "--artifact", *files, "--timeout", 5, status=1)) == {
        "slow": "ok",
        "hangs": "timeout",
    }


def test_a_broken_python_file_costs_its_own_rows(kbench, tmp_path):
    (tmp_path / "helper.py").write_text("def fail():\n    return 1 / 0\nfail()")
    files = write(
        tmp_path,
        syntax="def forward(x:\n",
        nameless="x = 1",
        raises=solution("import helper"),
        right=solution(),
    )
    rows = {row["impl"]: row for row in kbench.rows(*CPU, "--artifact", *files, status=1)}
    syntax, nameless, raises, right = (rows[name.removesuffix(".py")] for name in files)
    assert [row["status"] for row in (syntax, nameless, raises, right)] == ["crashed"] * 3 + ["ok"]
    assert 'syntax.py", line 1' in syntax["message"]
    assert "neither run nor ModelNew" in nameless["message"]
    frames = [line.split('"')[1] for line in raises["message"].splitlines() if line.startswith("  File")]
    assert [os.path.basename(frame) for frame in frames] == ["raises.py", "helper.py", "helper.py"]


def test_a_source_that_does_not_compile_costs_its_own_rows(fake, tmp_path):
    (tmp_path / "factor.h").write_text("#define FACTOR 2")
    (tmp_path / "right.cu").write_text(TOY_SOURCE)
    (tmp_path / "broken.cu").write_text(TOY_SOURCE.replace("FACTOR *", "undeclared *"))
    (tmp_path / "text.so").write_text("no library")
    rows = fake.rows(
        "--shape", "small", "--check-only", "--artifact", "broken.cu", "text.so", "right.cu", status=1
    )
    assert statuses(rows) == {"broken": "crashed", "text": "crashed", "right": "ok"}
    assert '"undeclared" is undefined' in next(row for row in rows if row["impl"] == "broken")["message"]


def test_resume_notices_an_edit_to_a_file_that_was_imported_or_read(kbench, tmp_path):
    (tmp_path / "helper.py").write_text("SCALE = 1")
    (tmp_path / "kernel.txt").write_text("first")
    top = "import helper, pathlib; pathlib.Path(__file__).with_name('kernel.txt').read_text()"
    flags = (*CPU, "--artifact", *write(tmp_path, mine=solution(top)), "--journal", "journal", "--resume")
    kbench(*flags)
    assert "1 rows are done" in kbench(*flags).stderr
    for name in ("kernel.txt", "helper.py"):
        before = (tmp_path / name).read_text()
        (tmp_path / name).write_text(before + " ")
        assert f"{name}, which an artifact or a problem uses, has changed" in kbench.refusal(*flags)
        (tmp_path / name).write_text(before)


def test_a_top_level_tensor_is_freed_with_its_row(kbench, tmp_path):
    (tmp_path / "ref.py").write_text(
        "import torch\nn = 1\nTABLE = torch.ones(10 << 20)\n"
        "print('resident', open('/proc/self/statm').read().split()[1])\n"
        "class Model(torch.nn.Module):\n    def forward(self, x): return 2 * x\n"
        "class ModelNew(Model): pass\ndef get_inputs(): return [torch.randn(n, 8)]"
    )
    run = kbench(
        "--problem", "ref.py", "--artifact", "ref.py", "--device", "cpu", "--check-only", "--dims", "n=1:100"
    )
    pages = [int(line.split()[1]) for line in run.stderr.splitlines() if line.startswith("resident")]
    assert len(pages) >= 100
    assert (max(pages[-20:]) - max(pages[:20])) * os.sysconf("SC_PAGE_SIZE") < 40 << 20


@pytest.mark.timed
def test_a_row_costs_no_more_among_many_workloads(kbench, tmp_path):
    tensor = {"shape": ["m"], "dtype": "float32"}
    reference = "import time\nprint('at', time.monotonic())\ndef run(x): return 2 * x"
    definition = {
        "name": "d",
        "axes": {"m": {"type": "var"}},
        "inputs": {"x": tensor},
        "outputs": {"y": tensor},
        "reference": reference,
    }
    (tmp_path / "definition.json").write_text(json.dumps(definition))

    def seconds_a_row(count):
        lines = (
            json.dumps({"axes": {"m": m}, "inputs": {"x": {"type": "random"}}}) for m in range(1, count + 1)
        )
        (tmp_path / "workload.jsonl").write_text("\n".join(lines))
        run = kbench(
            "--problem",
            "definition.json",
            "--impl",
            "torch_eager",
            "--device",
            "cpu",
            "--check-only",
            "--shape",
            "m1??",
        )
        times = [float(line.split()[1]) for line in run.stderr.splitlines() if line.startswith("at ")]
        return sorted(b - a for a, b in itertools.pairwise(times))[len(times) // 2]

    # The best of three, since a shared machine's speed can change by half from one run to the next.
    runs = [(seconds_a_row(500), seconds_a_row(5000)) for _ in range(3)]
    few, many = map(min, zip(*runs, strict=True))
    print(f"a row takes {few * 1e3:.1f} ms among 500 workloads, and {many * 1e3:.1f} ms among 5,000")
    assert many < 1.5 * few
