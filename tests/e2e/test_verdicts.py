"""Each file of tests/problems/verdicts is a problem and its solution, and its heading says what is right."""

import pytest
from conftest import PROBLEMS

pytest.importorskip("torch")

FILES = sorted((PROBLEMS / "verdicts").glob("*.py"))
CAUSES = {
    "buffers": "running_mean",
    "first_call": "very first call",
    "no_maximum": "is NaN",
    "overrun": "past the end of out",
    "tf32_hint": 'input_precision="ieee", or allow it on both sides with --precision tf32',
}


def heading(path):
    return " ".join(line for line in path.read_text().splitlines()[:3] if line.startswith("#"))


def run(program, *names, status=0, flags=()):
    files = [PROBLEMS / f"verdicts/{name}.py" for name in names]
    return program.rows("--problem", *files, "--artifact", *files, *flags, status=status)


def test_each_ends_as_its_first_line_says(anywhere):
    files = [path for path in FILES if "cpu" not in anywhere.flags or "Needs a GPU" not in heading(path)]
    rows = {
        row["kernel"]: row
        for row in run(
            anywhere, *(path.stem for path in files), status=1, flags=("--iters", 2, "--rounds", 2)
        )
    }
    wanted = {
        path.stem: "wrong" if heading(path).startswith(("# Right: wrong", "# Right: never")) else "ok"
        for path in files
    }
    assert {name: row["status"] for name, row in rows.items()} == wanted, [
        row.get("message") for row in rows.values()
    ]
    assert [name for name in rows.keys() & CAUSES if CAUSES[name] not in rows[name]["message"]] == []
    assert [name for name, row in rows.items() if "race" in row.get("message", "")] == []
    assert rows["dropout"]["details"]["dropout"] == "switched off on both sides"
    assert rows["gathered_rows"]["bytes"] == 2 * 1024 * 1024 * 4 + 1024 * 8
    assert [rows[name]["kernelbench_passes"] for name in ("constant_weights", "own_names", "batchnorm")] == [
        True,
        False,
        True,
    ]


@pytest.mark.timed
def test_figures_are_honest(gpu):
    causal, switches, warm = run(gpu, "causal_gqa", "switches", "warm_weights")
    print(
        [
            (row["speedup"], row["tflops"], row["floor_us"] / row["kernel_us"])
            for row in (causal, switches, warm)
        ]
    )
    assert causal["flops"] == pytest.approx(2.75e11, rel=0.01)
    assert causal["details"]["only_reference_kernels"]
    # Its solution asks for another fused kernel than PyTorch's own choice.
    assert 0.5 < switches["speedup"] < 1.1
    assert warm["speedup"] == pytest.approx(1, abs=0.03)
