"""Problems and solutions as KernelBench, SOL-ExecBench and flashinfer-bench publish them."""

import json
import runpy
import subprocess
import sys

import pytest
from conftest import BUILD, PROBLEMS, ROOT

torch = pytest.importorskip("torch")

CHECK = ("--device", "cpu", "--check-only")


def tensor(*shape, dtype="float32"):
    return {"shape": shape, "dtype": dtype}


def definition(body, inputs, name="op"):
    return {
        "name": name,
        "axes": {"n": {"type": "var"}},
        "inputs": inputs,
        "outputs": {"y": tensor("n")},
        "reference": f"import torch\ndef run({', '.join(inputs)}):\n    return {body}\n",
    }


def solution(*sources, name="op"):
    files = [
        {"path": path, "content": content}
        for path, content in zip(("main.py", "helper.py"), sources, strict=False)
    ]
    return {"definition": name, "spec": {"entry_point": "main.py::run"}, "sources": files}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("folder", "named"),
    [("typo_type", "'safetensor'"), ("key_typo", "'X'"), ("const_axis", "the axis n")],
)
def test_a_bad_workload_is_refused_by_line_and_key(kbench, folder, named):
    refusal = kbench.refusal("--problem", PROBLEMS / "workloads" / folder, "--impl", "torch_eager", *CHECK)
    assert f"line 1 of {PROBLEMS}/workloads/{folder}/workload.jsonl" in refusal
    assert named in refusal


def test_unusual_workloads_run_and_anothers_is_left_out(kbench):
    folders = [PROBLEMS / "workloads" / name for name in ("inf", "late", "two")]
    run = kbench("--problem", *folders, "--impl", "torch_eager", *CHECK)
    assert "4 ok" in run.stdout
    assert "left out line 2" in run.stderr


def test_outputs_are_zeroed_and_a_stated_tolerance_holds(kbench, tmp_path):
    workload = {"axes": {"n": 512}, "inputs": {}, "tolerance": {"max_atol": 1e-3, "max_rtol": 1e-2}}
    write(
        tmp_path,
        {
            "op/definition.json": definition("2 * x", {"x": tensor("n")}),
            "op/workload.jsonl": workload,
            "accumulates.json": solution("def run(x, y): y += 2 * x"),
            "near.json": solution("def run(x, y): y.copy_(2.01 * x)"),
            "far.json": solution("def run(x, y): y.copy_(2.06 * x)"),
        },
    )
    rows = kbench.rows(
        "--problem", "op", "--artifact", "accumulates.json", "near.json", "far.json", *CHECK, status=1
    )
    assert [row["status"] for row in rows] == ["ok", "ok", "wrong"]


def test_a_variance_is_drawn_positive(kbench, tmp_path):
    inputs = {"x": tensor("n"), "running_var": tensor("n")}
    write(
        tmp_path,
        {
            "op/definition.json": definition("x * running_var.rsqrt()", inputs),
            "op/workload.jsonl": {"axes": {"n": 512}, "inputs": {}},
            "mine.json": solution("def run(x, var, y):\n    y.copy_(x / var.sqrt())\n    y.nan_to_num_(7)"),
        },
    )
    assert kbench.rows("--problem", "op", "--artifact", "mine.json", *CHECK)[0]["status"] == "ok"


def test_a_flashinfer_set_runs_as_a_folder(kbench, tmp_path):
    stored = {"x": {"type": "safetensors", "path": "blob/x.safetensors", "tensor_key": "x"}}
    write(
        tmp_path,
        {
            "set/definitions/norm/op.json": definition("2 * x", {"x": tensor("n")}),
            "set/definitions/norm/idle.json": definition("x", {"x": tensor("n")}, "idle"),
            "set/workloads/norm/op.jsonl": {
                "definition": "op",
                "workload": {"axes": {"n": 64}, "inputs": stored},
            },
            "mine.json": solution("from .helper import TWO\ndef run(x, y): y.copy_(TWO * x)", "TWO = 2"),
        },
    )
    save_file = pytest.importorskip("safetensors.torch").save_file
    (tmp_path / "set/blob").mkdir()
    save_file({"x": torch.randn(64)}, tmp_path / "set/blob/x.safetensors")
    flags = ("--problem", "set", "--artifact", "mine.json", *CHECK)
    run = kbench(*flags)
    assert "1 ok" in run.stdout
    assert "idle" in run.stderr

    save_file({"x": torch.randn(65)}, tmp_path / "set/blob/x.safetensors")
    assert f"line 1 of {tmp_path}/set/workloads/norm/op.jsonl" in kbench.refusal(*flags)

    save_file({"x": torch.randn(64)}, tmp_path / "outside.safetensors")
    stored["x"]["path"] = "../outside.safetensors"
    write(
        tmp_path,
        {
            "set/workloads/norm/op.jsonl": {
                "definition": "op",
                "workload": {"axes": {"n": 64}, "inputs": stored},
            }
        },
    )
    assert "outside" in kbench.refusal(*flags)


def test_derived_solutions_get_their_verdicts(device):
    command = [
        sys.executable,
        ROOT / "scripts/derived_solutions.py",
        PROBLEMS / "derived",
        "--kbench",
        BUILD / "kbench",
    ]
    flags = ["--jobs", "2", "--device", "0" if device == "cuda" else "cpu"]
    assert subprocess.check_output([*command, *flags], text=True).splitlines() == [
        "copy: 3 ok",
        "compiled: 3 ok",
        "renamed: 3 ok",
        "scaled: 3 wrong",
        "ignores_parameter: 2 wrong, 1 the same result",
        "last_row_unwritten: 3 wrong",
        "in_bf16: 3 wrong",
    ]


def test_a_compiled_solution_of_flashinfer_bench_binds_with_tvm_ffi(kbench, tmp_path):
    pytest.importorskip("tvm_ffi")
    source = """
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>
void run(tvm::ffi::TensorView x, tvm::ffi::TensorView y) {
  for (int64_t i = 0; i < x.size(0); ++i)
    static_cast<float*>(y.data_ptr())[i] = FACTOR * static_cast<float*>(x.data_ptr())[i];
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(run, run);
"""
    files = {
        "op/definition.json": definition("2 * x", {"x": tensor("n")}),
        "op/workload.jsonl": {"axes": {"n": 64}, "inputs": {}},
    }
    for factor in ("2", "3"):
        files[f"times{factor}.json"] = {
            "definition": "op",
            "spec": {"language": "cpp", "entry_point": "main.cc::run"},
            "sources": [{"path": "main.cc", "content": source.replace("FACTOR", factor)}],
        }
    write(tmp_path, files)
    rows = kbench.rows("--problem", "op", "--artifact", "times2.json", "times3.json", *CHECK, status=1)
    assert [row["status"] for row in rows] == ["ok", "wrong"]


def test_a_shrunk_problem_fits_the_limit_and_keeps_its_sizes_matched(tmp_path):
    (tmp_path / "large").mkdir()
    (tmp_path / "large/product.py").write_text("""
import torch
rows, depth, same_depth = 64, 4096, 4096
class Model(torch.nn.Module):
    def forward(self, a, b): return a @ b
def get_inputs(): return [torch.randn(rows, depth), torch.randn(same_depth, 3)]
""")
    script = [sys.executable, ROOT / "scripts/shrink_problems.py", tmp_path / "large", tmp_path / "small"]
    subprocess.run([*script, "--max-elements", "4096"], check=True)
    a, b = runpy.run_path(tmp_path / "small/product.py")["get_inputs"]()
    assert (a.numel(), a.shape[1]) == (4096, b.shape[0])
    assert "is there already" in subprocess.run(script, capture_output=True, text=True, check=False).stderr
