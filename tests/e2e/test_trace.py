"""kbench.trace finds a model's operations, and what it saves runs as it is."""

import copy
import json

import kbench
import pytest
from conftest import Program, failures

torch = pytest.importorskip("torch")
F = torch.nn.functional

QUICK = ("--iters", 2, "--rounds", 2)
DECODER = {
    "hidden_size": 64,
    "intermediate_size": 176,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 320,
}


def transformer(kind, device):
    """A model built from its config, with its keyword arguments."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    if kind == "vit":
        sizes = {
            name: size for name, size in DECODER.items() if name not in ("num_key_value_heads", "vocab_size")
        }
        model = transformers.ViTModel(transformers.ViTConfig(image_size=32, patch_size=8, **sizes))
        return model.to(device, dtype).eval(), {"pixel_values": torch.randn(2, 3, 32, 32).to(device, dtype)}
    if kind.startswith("experts"):
        loops = {"experts_implementation": "eager"} if kind == "experts_in_a_loop" else {}
        config = transformers.MixtralConfig(num_local_experts=4, **DECODER, **loops)
    else:
        config = transformers.LlamaConfig(**DECODER)
    model = transformers.AutoModelForCausalLM.from_config(config).to(device, dtype).eval()
    tokens = torch.randint(320, (2, 24), device=device)
    if kind == "decode":
        return model, {"input_ids": tokens[:, :1], "past_key_values": model(tokens).past_key_values}
    return model, {"input_ids": tokens}


@pytest.fixture
def command(device, tmp_path, doctor):
    return Program(doctor.args[0], tmp_path, ("--device", "cpu" if device == "cpu" else "0"))


@pytest.mark.parametrize("kind", ["prefill", "decode", "vit", "experts", "experts_in_a_loop"])
def test_all_that_is_saved_of_a_transformer_runs(kind, device, command, tmp_path):
    model, inputs = transformer(kind, device)
    found = kbench.trace(model, **inputs)
    assert sum(entry.share for entry in found.entries) == pytest.approx(1)
    assert {entry.why_not_saved for entry in found.entries} <= {
        None,
        "it gives no tensor",
        "its result is all zeros",
    }
    found.save(tmp_path / "saved")
    shapes = command.rows("--shapes", "saved/shapes.json", "--check-only")
    problems = command.rows("--problem", "saved/problems", "--impl", "torch_eager", "--check-only")
    assert failures(shapes + problems) == []
    assert {"gemm", "norm"} <= {row["kernel"] for row in shapes}
    saved = [entry for entry in found.entries if not entry.why_not_saved]
    assert sum(row["calls"] for row in shapes + problems) == sum(entry.calls for entry in saved)
    assert sum(row["share"] for row in shapes + problems) == pytest.approx(
        sum(one.share for one in saved), abs=1e-3
    )


def test_a_decoder_is_split_as_a_user_would_fuse_it(device):
    model, inputs = transformer("prefill", device)
    found = kbench.trace(model, **inputs)
    entries = {tuple(entry.operations): entry for entry in found.entries}
    gate = entries["silu", "mul"]
    assert (gate.calls, gate.modules) == (2, ["model.layers.*.mlp"])
    assert [layout.shape for layout in gate.inputs] == [(2, 24, 176)] * 2
    assert entries["scaled_dot_product_attention",].calls == 2
    (norm,) = (entry for entry in found.entries if entry.kernel == "norm")
    assert (norm.calls, norm.dims["rows"], norm.dims["width"], norm.dims["kind"]) == (5, 48, 64, "rms")
    gemms = {
        (one.dims["N"], one.dims["K"]): one.calls for one in found.entries if one.operations == ["linear"]
    }
    assert gemms == {(64, 64): 4, (32, 64): 4, (176, 64): 4, (64, 176): 2, (320, 64): 1}
    modules = {module.name: module for module in found.modules}
    assert (modules["model.layers.*"].calls, modules["model.layers.*"].kind) == (2, "LlamaDecoderLayer")
    assert modules["model.layers.*.mlp"].share < modules["model.layers.*"].share < modules["model"].share < 1


def test_a_trace_changes_neither_the_model_nor_its_arguments(device):
    model, inputs = transformer("decode", device)
    kbench.trace(model, **inputs)
    assert inputs["past_key_values"].get_seq_length() == 24

    layers = torch.nn.Sequential(torch.nn.ReLU(inplace=True), torch.nn.BatchNorm1d(8), torch.nn.Dropout()).to(
        device
    )
    x = torch.randn(16, 8, device=device)
    before = copy.deepcopy((layers.state_dict(), x, torch.get_rng_state()))
    kbench.trace(layers, x)
    torch.testing.assert_close((layers.state_dict(), x, torch.get_rng_state()), before, rtol=0, atol=0)
    assert torch.is_grad_enabled()


def test_the_slowest_entry_comes_first_with_its_gain(device):
    def model(a, x):
        return (a @ a), x.sin().cos().exp().tanh().erf().sigmoid()

    found = kbench.trace(model, torch.randn(16, 16, device=device), torch.randn(1 << 22, device=device))
    chain, gemm = found.entries
    assert (len(chain.operations), gemm.kernel, chain.bound) == (6, "gemm", "memory")
    assert chain.floor_us < chain.total_us / 2
    at_floor_us = found.total_us - chain.total_us + chain.floor_us
    assert chain.model_speedup_at_floor == pytest.approx(found.total_us / at_floor_us)


def halves(x):
    gate, value = x.chunk(2, -1)
    return F.gelu(gate) * value


def swapped_halves(x):
    value, gate = x.chunk(2, -1)
    return F.gelu(gate) * value


@pytest.mark.parametrize(
    ("model", "shapes", "dims"),
    [
        (F.linear, [(2, 3, 8), (5, 8), (5,)], {"M": 6, "N": 5, "K": 8, "layout": "tn", "bias": True}),
        (torch.matmul, [(2, 3, 8), (8, 5)], {"M": 6, "N": 5, "K": 8, "layout": "nn", "batch": 1}),
        (lambda a, b: a @ b.mT, [(2, 4, 3, 8), (2, 4, 5, 8)], {"M": 3, "N": 5, "layout": "tn", "batch": 8}),
        (lambda a, b: a.T @ b, [(8, 3), (8, 5)], {"M": 3, "N": 5, "K": 8, "layout": "nt"}),
        (lambda a, b: a[:, :8] @ b, [(3, 16), (8, 5)], None),
        (lambda c, a, b: torch.addmm(c, a, b, alpha=2), [(5,), (3, 8), (8, 5)], None),
        (lambda x: x.log_softmax(-1), [(2, 3, 8)], {"kind": "log", "rows": 6, "width": 8}),
        (lambda x: x.softmax(0), [(3, 8)], None),
        (lambda x, w: F.rms_norm(x, [8], w, 1e-3), [(3, 8), (8,)], {"kind": "rms", "eps": 1e-3}),
        (
            lambda x, w: x * (x.pow(2).mean(-1, True) + 1e-3).rsqrt() * w,
            [(3, 8), (8,)],
            {"kind": "rms", "eps": 1e-3},
        ),
        (lambda x, w: x * (x.pow(4).mean(-1, True) + 1e-3).rsqrt() * w, [(3, 8), (8,)], None),
        (lambda x, w: F.layer_norm(x, [8], w), [(3, 8), (8,)], None),
        (halves, [(2, 3, 16)], {"R": 6, "D": 8, "gelu": "erf"}),
        (swapped_halves, [(2, 3, 16)], None),
    ],
)
def test_a_family_takes_only_what_it_computes(model, shapes, dims, command, device, tmp_path):
    """The family's oracle on the saved tensors, or else the saved problem, gives the model's own result."""
    load_file = pytest.importorskip("safetensors.torch").load_file
    inputs = [torch.randn(shape, device=device) for shape in shapes]
    found = kbench.trace(model, *inputs)
    (entry,) = found.entries
    _, tensors = found.save(tmp_path / "saved", tensors=True)
    if dims is None:
        assert entry.kernel is None
        flags = ("--problem", "saved/problems", "--impl", "torch_eager")
    else:
        assert entry.dims.items() >= dims.items()
        flags = ("--shapes", "saved/shapes.json")
    command(*flags, "--inputs", tensors, "--check-only", "--dump", "dump")
    (dump,) = (tmp_path / "dump").iterdir()
    expected = load_file(dump)["expected.out"].float().flatten()
    torch.testing.assert_close(expected, model(*inputs).flatten().cpu(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("kv_seq", "options", "is_ours"),
    [
        (12, {"is_causal": True}, True),
        (20, {}, True),
        (20, {"is_causal": True}, False),
        (12, {"scale": 1.0}, False),
    ],
)
def test_attention_takes_only_its_own_mask_and_scale(kv_seq, options, is_ours, command, device, tmp_path):
    load_file = pytest.importorskip("safetensors.torch").load_file

    def model(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=True, **options)

    shapes = [(2, 12, 4, 64), (2, kv_seq, 2, 64), (2, kv_seq, 2, 64)]
    inputs = [torch.randn(shape, device=device).half().transpose(1, 2) for shape in shapes]
    found = kbench.trace(model, *inputs)
    (entry,) = found.entries
    assert entry.kernel == ("attention" if is_ours else None)
    if is_ours:
        _, tensors = found.save(tmp_path / "saved", tensors=True)
        command("--shapes", "saved/shapes.json", "--inputs", tensors, "--check-only", "--dump", "dump")
        (dump,) = (tmp_path / "dump").iterdir()
        expected = model(*(one.cpu().double() for one in inputs)).transpose(1, 2)
        torch.testing.assert_close(load_file(dump)["expected.out"], expected)


def grouped_product(device):
    a, b = torch.randn(40, 32).bfloat16(), torch.randn(4, 24, 32).bfloat16()
    inputs = [one.to(device) for one in (a, b, torch.tensor([7, 7, 30, 40], dtype=torch.int32))]
    return lambda a, b, ends: torch._grouped_mm(a, b.mT, ends), inputs, {"tokens": 40, "experts": 4, "N": 24}


def block_scaled_product(device):
    if device == "cpu" or torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    a, b = (torch.randn(rows, 512, device=device).to(torch.float8_e4m3fn) for rows in (8, 256))
    scales = [torch.rand(4, 8, device=device).t() / 32, torch.rand(2, 4, device=device).t()]
    return (
        lambda a, b, *scales: torch._scaled_mm(a, b.t(), *scales, out_dtype=torch.bfloat16),
        [a, b, *scales],
        {"scaling": "block", "N": 256},
    )


@pytest.mark.parametrize("make", [grouped_product, block_scaled_product])
def test_the_gemms_of_inference_are_saved_for_their_families(make, command, device, tmp_path):
    load_file = pytest.importorskip("safetensors.torch").load_file
    model, inputs, dims = make(device)
    found = kbench.trace(model, *inputs)
    (entry,) = found.entries
    assert entry.dims.items() >= dims.items()
    _, tensors = found.save(tmp_path / "saved", tensors=True)
    command("--shapes", "saved/shapes.json", "--inputs", tensors, "--check-only", "--dump", "dump")
    (dump,) = (tmp_path / "dump").iterdir()
    torch.testing.assert_close(
        load_file(dump)["expected.out"].float(), model(*inputs).float().cpu(), rtol=1e-2, atol=1e-2
    )


def test_a_4_bit_gemm_is_saved_and_claims_no_gain_for_the_model(command, device, tmp_path):
    if device == "cpu":
        multiply = torch._weight_int4pack_mm_for_cpu
        packed = torch._convert_weight_to_int4pack_for_cpu(torch.randint(16, (64, 256), dtype=torch.int32), 2)
    else:
        multiply = torch._weight_int4pack_mm
        packed = torch._convert_weight_to_int4pack(
            torch.randint(256, (64, 128), dtype=torch.uint8, device=device), 2
        )
    a, groups = (torch.randn(shape, device=device).bfloat16() for shape in ((3, 256), (4, 64, 2)))
    found = kbench.trace(lambda a: multiply(a, packed, 64, groups), a)
    assert [(one.kernel, one.dims) for one in found.entries] == [
        ("w4a16", {"M": 3, "N": 64, "K": 256, "group": 64, "dtype": "bf16"})
    ]
    found.save(tmp_path / "saved")
    (speedup,) = command.result("--shapes", "saved/shapes.json", "--baseline", "torch_eager", *QUICK)[
        "model_speedups"
    ]
    assert "model_speedup" not in speedup


def test_a_problem_keeps_strides_and_updates_and_none_of_the_data(device, command, tmp_path):
    def model(cache, places, x):
        cache.index_copy_(0, places, x.T * 2)

    places = torch.tensor([7001, 3002, 5003], device=device)
    found = kbench.trace(model, torch.randn(8000, 4, device=device), places, torch.randn(4, 3, device=device))
    (path,) = found.save(tmp_path / "saved")
    assert "5003" not in path.read_text()
    assert "[3, 4], [1, 3]" in path.read_text()
    (tmp_path / "lazy.py").write_text(
        "import torch\nclass ModelNew(torch.nn.Module):\n    def forward(self, x, cache, index): return cache"
    )
    right, lazy = command.rows(
        "--problem", path, "--artifact", "lazy.py", "--impl", "torch_eager,lazy", *QUICK, status=1
    )
    assert (right["status"], lazy["status"]) == ("ok", "wrong")


def test_what_cannot_be_a_problem_says_why(device, tmp_path):
    def model(x):
        return x.softmax(-1).multinomial(1), torch.fft.fft(x), x.long().unique()

    found = kbench.trace(model, torch.randn(4, 64, device=device))
    reasons = " ".join(entry.why_not_saved or "" for entry in found.entries)
    assert all(words in reasons for words in ("random numbers", "complex", "input's values"))
    (tmp_path / "mine.py").write_text("kept")
    with pytest.raises(kbench.UsageError, match="new or empty"):
        found.save(tmp_path)


def test_a_run_of_the_saved_shapes_says_what_the_model_gains(command, tmp_path):
    (tmp_path / "model.py").write_text("""
import torch
print("this must not reach the JSON")
class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.up = torch.nn.Linear(width, width)
    def forward(self, x):
        return self.up(self.up(self.up(x))).softmax(-1)
def get_inputs():
    return [torch.randn(32, 64)]
def get_init_inputs():
    return [64]
""")
    traced = command("trace", "model.py", "--save", "saved", "--json-out", "-")
    assert {(one["kernel"], one["calls"]) for one in json.loads(traced.stdout)["entries"]} == {
        ("gemm", 3),
        ("softmax", 1),
    }
    assert "--shapes saved/shapes.json" in traced.stderr
    table = command(
        "--shapes", "saved/shapes.json", "--baseline", "torch_eager", *QUICK, "--json-out", "r.json"
    )
    assert "the whole model would run" in " ".join(table.stdout.split())
    result = kbench.load(tmp_path / "r.json")
    (summary,) = result.model_speedups()
    kernel_us, baseline_us = (
        sum(row.calls * getattr(row, side) for row in result) for side in ("kernel_us", "baseline_us")
    )
    assert summary["weighted_speedup"] == pytest.approx(baseline_us / kernel_us)
    assert summary["model_speedup"] == pytest.approx(
        1 / sum(row.share / row.speedup for row in result), rel=1e-3
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("def broken(:", "not valid Python"),
        ("x = 1", "Model and get_inputs"),
        ("import torch\nModel = torch.nn.Identity\ndef get_inputs(): return [1 / 0]", "ZeroDivisionError"),
        (
            "import torch\nModel = torch.nn.Identity\ndef get_inputs(): return [torch.ones(2)]",
            "runs no operation",
        ),
    ],
)
def test_a_file_that_cannot_be_traced_is_refused(kbench, tmp_path, text, cause):
    (tmp_path / "model.py").write_text(text)
    assert cause in kbench.refusal("trace", "model.py", "--device", "cpu")


def test_kernels_go_to_whatever_launched_them():
    """PyTorch's own timeline of the host, with a launch put at the start of aten::sin, and one of `mine`."""
    from kbench._tracing.running import Subject
    from kbench._tracing.timing import Labeller, attribute_kernels, profile

    class Inner(torch.nn.Module):
        def forward(self, x):
            with torch.profiler.record_function("mine"):
                return x

    labeller = Labeller()
    layers = torch.nn.ModuleList([Inner()])
    events = profile(Subject(lambda x: layers[0](x.cos().sin()).exp(), (torch.ones(4),), {}), labeller)
    launching = [one for one in events if one["name"] in ("aten::sin", "mine")]
    for number, event in enumerate([max(launching[:-1], key=lambda one: one["ts"]), launching[-1]]):
        shared = {"name": "kernel", "args": {"correlation": number}, "dur": 5 + number}
        events += [
            {**shared, "cat": "cuda_runtime", "ts": event["ts"]},
            {**shared, "cat": "kernel", "ts": event["ts"] + 1e6},
        ]
    times_us, (own,) = attribute_kernels(events, labeller)
    assert times_us == [0, 5, 0]
    assert (own.call.kind, own.us) == ("Inner", 6)
