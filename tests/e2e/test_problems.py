"""PyTorch references in both public formats, and solutions that must not pass."""

import json

import pytest
from conftest import failures

torch = pytest.importorskip("torch")

BRIEF = ("--iters", 2, "--rounds", 2)
LAYER = """
import torch
from torch import nn

rows, width = 64, 512
hidden = width // 2
scale = 1e-6

class Model(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.linear = nn.Linear(width, hidden)

    def forward(self, x):
        return torch.tanh(self.linear(x)) * scale

def get_inputs():
    return [torch.rand(rows, width)]

def get_init_inputs():
    return [width, hidden]
"""
SOLUTION = """
import torch
from torch import nn

cache = {{}}

def to_tf32(tensor):
    return (tensor.view(torch.int32) + 0x1000 & ~0x1FFF).view(torch.float32)

class ModelNew(nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.own_name = nn.Linear(width, hidden)
        self.calls = [0]

    def right(self, x):
        return torch.tanh(torch.addmm(self.own_name.bias, x, self.own_name.weight.t())) * 1e-6

    def forward(self, x):
        {body}
"""
WRONG = {
    "zeros": ("return torch.zeros_like(self.right(x))", "is 0, expected"),
    "low_precision": (
        "return torch.tanh(to_tf32(x) @ to_tf32(self.own_name.weight).t() + self.own_name.bias) * 1e-6",
        "out",
    ),
    "cached": (
        "return cache.get(x.data_ptr()) if x.data_ptr() in cache "
        "else cache.setdefault(x.data_ptr(), self.right(x))",
        "out",
    ),
    "empty": (
        "self.calls[0] += 1; return self.right(x) if self.calls[0] == 1 else x.new_empty(64, 256)",
        "out",
    ),
    "changes_input": ("out = self.right(x); x[0, 0] = 7; return out", "changed its input"),
    "positive_only": ("return self.right(x.abs())", "wrong on both signs"),
}


def write_solution(folder, name, body):
    (folder / f"{name}.py").write_text(SOLUTION.format(body=body))
    return f"{name}.py"


@pytest.fixture
def layer(tmp_path):
    (tmp_path / "layer.py").write_text(LAYER)
    return ("--problem", "layer.py", *BRIEF)


def test_a_right_solution_passes_and_none_of_the_wrong_ones(anywhere, layer, tmp_path):
    files = [write_solution(tmp_path, name, body) for name, (body, _) in WRONG.items()]
    files.append(write_solution(tmp_path, "right", "return self.right(x)"))
    *wrong, right = anywhere.rows(*layer, "--artifact", *files, status=1)
    assert [(row["impl"], row["status"]) for row in wrong] == [(name, "wrong") for name in WRONG]
    assert [
        row["message"]
        for row, (_, cause) in zip(wrong, WRONG.values(), strict=True)
        if cause not in row["message"]
    ] == []
    assert (right["status"], right["baseline"], right["details"]["oracle"]) == ("ok", "torch_eager", "fp64")
    assert right["flops"] == 2 * 64 * 512 * 256
    assert (right["details"]["matmul_tf32"], right["details"]["cudnn_tf32"]) == (False, True)


def test_dims_reach_what_is_derived_from_them_and_flags_are_recorded(anywhere, layer, tmp_path):
    flags = (
        "--artifact",
        write_solution(tmp_path, "low", WRONG["low_precision"][0]),
        "--tolerance",
        1e-2,
        "--precision",
        "fp32",
    )
    result = anywhere.result(*layer, *flags, "--dims", "width=8,32")
    assert [(row["status"], row["flops"]) for row in result["rows"]] == [
        ("ok", 64 * 8 * 8),
        ("ok", 64 * 32 * 32),
    ]
    assert (result["settings"]["tolerance"], result["settings"]["precision"]) == (1e-2, "fp32")
    assert result["rows"][0]["details"]["cudnn_tf32"] is False


def problem_file(body, inputs, init="pass"):
    return (
        "import torch\nclass Model(torch.nn.Module):\n"
        f"    def __init__(self):\n        super().__init__()\n        {init}\n"
        f"    def forward(self, x, y):\n        {body}\n"
        f"def get_inputs():\n    return [{inputs}]\ndef get_init_inputs():\n    return []\n"
    )


def test_a_folder_of_problems_of_every_kind(anywhere, tmp_path):
    floats = "torch.randn(8, 16), torch.randn(16, 8).t()"
    problems = {
        "1_tuple": problem_file("return x.sum(), x.argmax(1), x * y", "torch.randn(8, 16), 0.5"),
        "2_indices": problem_file(
            "return self.table(y) + x",
            "torch.randn(8), torch.randint(9, (4,))",
            "self.table = torch.nn.Embedding(9, 8)",
        ),
        "3_in_place": problem_file("y += x; return y, x.mul_(2) + 1", floats),
        "4_batch_norm": problem_file(
            "return self.norm(x) + y", floats, "self.norm = torch.nn.BatchNorm1d(16)"
        ),
        "5_constant": problem_file("return (x + y).softmax(1).sum(1)", floats),
        "6_only_fp32": problem_file("assert x.itemsize == 4; return x + y", floats),
        "10_dropout": problem_file("return torch.nn.functional.dropout(x + y)", floats),
        "11_random": problem_file("return x + torch.rand_like(y)", floats),
    }
    (tmp_path / "set").mkdir()
    for name, text in {**problems, "helper": "VALUE = 1"}.items():
        (tmp_path / f"set/{name}.py").write_text(text)
    table = anywhere("--problem", "set", "--impl", "torch_eager", *BRIEF, "--json-out", "set.json").stdout
    assert "torch_eager: 6 of 8 problems right (75%)" in table
    rows = anywhere.read("set.json")["rows"]
    assert [(row["kernel"], row["status"]) for row in rows] == [
        (name, "unsupported" if name in ("5_constant", "11_random") else "ok") for name in problems
    ]
    assert [row["kernel"] for row in rows if "own precision" in str(row["warnings"])] == ["6_only_fp32"]
    assert "random numbers" in rows[-1]["message"]


def test_a_definition_with_scalars_stored_and_custom_inputs(anywhere, tmp_path):
    from safetensors.torch import save_file

    def tensor(shape, dtype="float32"):
        return {"shape": shape, "dtype": dtype}

    definition = {
        "name": "weighted_rows",
        "axes": {
            "n": {"type": "var"},
            "half": {"type": "const", "value": 8},
            "d": {"type": "expr", "expression": "2 * half"},
        },
        "inputs": {
            "x": tensor(["n", "d"], "bfloat16"),
            "order": tensor(["n"], "int64"),
            "shares": tensor(["n"]),
            "gain": tensor(None),
        },
        "outputs": {"y": tensor(["d"], "bfloat16")},
        "custom_inputs_entrypoint": "draw",
        "reference": "import torch\ndef draw(sizes, device):\n"
        "    return {'shares': torch.rand(sizes['n'], device=device).softmax(0)}\n"
        "def run(x, order, shares, gain):\n    return (gain * shares @ x[order].float()).to(x.dtype)\n",
    }
    sources = {
        "x": {"type": "random"},
        "shares": {"type": "custom"},
        "order": {"type": "safetensors", "path": "blob/order", "tensor_key": "k"},
    }
    workloads = [
        {"axes": {"n": 3}, "inputs": {**sources, "gain": {"type": "scalar", "value": gain}}}
        for gain in (1, 0.25)
    ]
    for folder in ("rows", "blob"):
        (tmp_path / folder).mkdir()
    save_file({"k": torch.tensor([2, 0, 1])}, tmp_path / "blob/order")
    (tmp_path / "rows/definition.json").write_text(json.dumps(definition))
    (tmp_path / "rows/workload.jsonl").write_text("\n".join(map(json.dumps, workloads)))
    for name, gain in (("right", "gain"), ("no_gain", "1")):
        code = f"def go(x, order, shares, gain, y):\n    y.copy_({gain} * shares @ x[order].float())\n"
        solution = {
            "definition": "weighted_rows",
            "spec": {"entry_point": "k.py::go"},
            "sources": [{"path": "k.py", "content": code}],
        }
        (tmp_path / f"{name}.json").write_text(json.dumps(solution))
    rows = anywhere.rows("--problem", "rows", "--artifact", "right.json", "no_gain.json", *BRIEF, status=1)
    assert [(row["shape"], row["impl"], row["status"]) for row in rows] == [
        ("n3", "right", "ok"),
        ("n3", "no_gain", "ok"),
        ("n3_workload2", "right", "ok"),
        ("n3_workload2", "no_gain", "wrong"),
    ]


def test_a_bad_problem_is_refused_by_name(kbench, layer, tmp_path):
    (tmp_path / "none.py").write_text("x = 1")
    (tmp_path / "definition.json").write_text('{"name": "d", "axes": {}, "reference": ""}')
    assert "none.py holds no problem" in kbench.refusal("--problem", "none.py")
    assert "workload.jsonl" in kbench.refusal("--problem", "definition.json")
    assert "did you mean 'width'" in kbench.refusal(*layer, "--dims", "widht=3")
    assert "give that with --problem" in kbench.refusal(
        "--device", "cpu", "--artifact", write_solution(tmp_path, "s", "pass")
    )


def test_a_skeleton_names_every_tensor_and_compiles(kbench, layer, tmp_path):
    kbench("new", *layer[:2], "-o", "mine.cu")
    assert "const float* linear_weight;  // f32 [256,512], weight" in (tmp_path / "mine.cu").read_text()
    assert "mine " in kbench("list", *layer[:2], "--artifact", "mine.cu").stdout


def test_a_cuda_kernel_solves_a_python_problem(gpu, layer, tmp_path):
    body = """float sum = t.linear_bias[i % 256];
      for (int k = 0; k < 512; ++k) sum += t.x[i / 256 * 512 + k] * t.linear_weight[i % 256 * 512 + k];
      t.out[i] = tanhf(sum) * 1e-6F;"""
    (tmp_path / "mine.cu").write_text(gpu("new", *layer[:2]).stdout.replace("t.out[i] = {};", body))
    assert (
        failures(gpu.rows(*layer, "--artifact", "mine.cu", "--baseline", "torch_eager,torch_compile")) == []
    )


def test_turning_tf32_on_stays_with_the_solution_and_a_side_stream_is_timed_whole(gpu, layer, tmp_path):
    side = """
        stream = cache.get("stream") or cache.setdefault("stream", torch.cuda.Stream())
        with torch.cuda.stream(stream):
            torch.cuda._sleep(2_000_000)
            return self.right(x)"""
    files = (
        write_solution(
            tmp_path, "tf32", "torch.backends.cuda.matmul.allow_tf32 = True; return self.right(x)"
        ),
        write_solution(tmp_path, "side", side),
    )
    tf32, hidden = gpu.rows(*layer, "--artifact", *files, status=1)
    assert tf32["status"] == "wrong"
    assert "tf32: out" in tf32["message"]
    assert hidden["status"] == "wrong" or hidden["kernel_us"] > 900


def test_a_load_inline_solution_on_the_default_stream_is_ok(gpu, layer, tmp_path):
    extension = '''
from torch.utils.cpp_extension import load_inline
scaled = load_inline("scaled_tanh", "void go(torch::Tensor y);", functions=["go"], cuda_sources="""
__global__ void kernel(float* y) { int i = blockIdx.x * 256 + threadIdx.x; y[i] = tanhf(y[i]) * 1e-6F; }
void go(torch::Tensor y) { kernel<<<y.numel() / 256, 256>>>(y.data_ptr<float>()); }""")
'''
    (tmp_path / "inline.py").write_text(
        extension + SOLUTION.format(body="y = self.own_name(x); scaled.go(y); return y")
    )
    (row,) = gpu.rows(*layer, "--artifact", "inline.py")
    assert (row["status"], row["timer"]) == ("ok", "wall")
