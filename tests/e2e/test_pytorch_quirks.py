"""Where PyTorch or Triton behaves otherwise than a harness would assume."""

import pytest

torch = pytest.importorskip("torch")

PROBLEM = """
import torch
{top}
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(64, 64)
        {init}
    def forward(self, x):
        return {reference}
class ModelNew(Model):
    def forward(self, x):
        {solution}
def get_inputs():
    return [torch.randn(4, 8, 64)]
"""


def row_of(
    program,
    *flags,
    status=0,
    top="",
    init="pass",
    reference="self.layer(x)",
    solution="return super().forward(x)",
):
    (program.folder / "both.py").write_text(
        PROBLEM.format(top=top, init=init, reference=reference, solution=solution)
    )
    (row,) = program.rows(
        "--problem", "both.py", "--artifact", "both.py", "--check-only", *flags, status=status
    )
    return row


@pytest.mark.parametrize(
    "switch", ["torch.set_float32_matmul_precision('high')", "torch.backends.fp32_precision = 'tf32'"]
)
def test_either_way_to_allow_tf32_can_be_overruled(anywhere, switch):
    row = row_of(anywhere, "--precision", "fp32", top=switch)
    assert (row["details"]["matmul_tf32"], row["details"]["cudnn_tf32"]) == (False, False)


def test_a_cast_in_the_reference_does_not_round_the_oracle(anywhere):
    row = row_of(anywhere, reference="self.layer(x).bfloat16()")
    assert row["error"]["rel_l2"] > 1e-4


def test_a_lambda_that_holds_the_weights_is_widened_too(anywhere):
    row = row_of(anywhere, init="self.apply_layer = lambda x: self.layer(x)", reference="self.apply_layer(x)")
    assert row["warnings"] == []
    assert 0 < row["error"]["rel_l2"] < 1e-6


def test_a_baseline_that_compiled_nothing_says_so(anywhere):
    row = row_of(
        anywhere,
        "--baseline",
        "torch_compile",
        init="self.lstm = torch.nn.LSTM(64, 8)",
        reference="self.lstm(x)[0]",
    )
    assert row["details"]["baseline_compiled_graphs"] == 0
    assert "eager" in str(row["warnings"])


def test_dropout_is_off_under_torch_compile_too(anywhere):
    row = row_of(
        anywhere, "--baseline", "torch_compile", reference="torch.nn.functional.dropout(self.layer(x))"
    )
    assert row["status"] == "ok"
    assert row["details"]["baseline_graph_breaks"] == 0


def test_each_solution_builds_extensions_in_a_folder_of_its_own(kbench, tmp_path):
    notes = "import os\nopen('folders', 'a').write(os.environ['TORCH_EXTENSIONS_DIR'] + '\\n')\n"
    (tmp_path / "problem.py").write_text(PROBLEM.format(top="", init="", reference="x + 1", solution="pass"))
    for name in "ab":
        (tmp_path / f"{name}.py").write_text(notes + "def run(x): return x + 1")
    kbench("--problem", "problem.py", "--artifact", "a.py", "b.py", "--device", "cpu", "--check-only")
    assert len(set((tmp_path / "folders").read_text().split())) == 2


@pytest.mark.parametrize(
    "family", ["softmax", "gemm", "geglu", "attention", "paged_decode", "w4a16", "grouped_gemm"]
)
def test_tritons_interpreter_never_makes_a_right_kernel_wrong(kbench, family):
    pytest.importorskip("triton")
    kbench("new", "--kernel", family, "-o", "mine.py")
    kbench.start(
        "--artifact", "mine.py", "--device", "cpu", "--mode", "smoke", "--json-out", "out.json"
    ).communicate()
    rows = kbench.read("out.json")["rows"]
    assert [
        row for row in rows if row["status"] != "ok" and "Triton's interpreter" not in row["message"]
    ] == []
    assert {row["status"] for row in rows} in ({"ok"}, {"unsupported"}, {"ok", "unsupported"})


def test_a_pytorch_that_is_too_old_is_named(kbench, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/torch.py").write_text("__version__ = '2.6.0'")
    flags = ("--device", "cpu", "--kernel", "geglu", "--shape", "f32_8x64", "--impl", "torch_eager")
    (row,) = kbench.rows(*flags, env={"PYTHONPATH": str(tmp_path / "old")}, status=3)
    assert "needs PyTorch 2.7 or later, and this is 2.6.0" in row["message"]
