"""kbench.bench and its kind, in this process. A test that takes `device` runs on the CPU and the GPU."""

import copy
import json
import os
import random
import signal
import subprocess
import sys

import kbench
import pytest
from conftest import BUILD, check_schema

torch = pytest.importorskip("torch")
F = torch.nn.functional

BRIEF = {"iters": 4, "rounds": 2}


def rms_norm(x, gain):
    return F.rms_norm(x, x.shape[-1:], gain, eps=1e-6)


def by_hand(x, gain):
    return x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * gain


def tensors(device, rows=16, width=64):
    return torch.randn(rows, width, device=device), torch.randn(width, device=device)


def test_importing_starts_neither_pytorch_nor_cuda():
    script = (
        "import sys, kbench; print('torch' in sys.modules, 'libkbench' in open('/proc/self/maps').read())"
    )
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == "False False\n"


def test_a_row_has_the_jsons_fields_prints_and_saves(device, tmp_path):
    row = kbench.bench(by_hand, rms_norm, *tensors(device), **BRIEF)
    assert (row.status, row.kernel, row.impl, row.baseline) == ("ok", "rms_norm", "by_hand", "rms_norm")
    assert row.timer == ("graph" if device == "cuda" else "wall")
    assert row.speedup == pytest.approx(row.baseline_us / row.kernel_us)
    assert row.speedup_ci[0] <= row.speedup <= row.speedup_ci[1]
    assert f"{row.speedup:.2f}x" in repr(row)
    assert f"{row.speedup:.2f}x" in row._repr_html_()
    row.save(tmp_path / "row.json")
    check_schema(json.loads((tmp_path / "row.json").read_text()))
    assert kbench.load(tmp_path / "row.json").rows[0].kernel_us == row.kernel_us


def test_check_times_nothing_and_time_checks_nothing(device, tmp_path):
    x, gain = tensors(device)
    assert kbench.check(by_hand, rms_norm, x, gain).kernel_us is None
    for row in (kbench.time(F.dropout, x, **BRIEF), kbench.time(lambda: x.add_(1) is None, **BRIEF)):
        assert (row.unchecked, row.error, row.kernel_us > 0) == (True, None, True)
        assert "unchecked" in repr(row)
        row.save(tmp_path / "row.json")
        check_schema(json.loads((tmp_path / "row.json").read_text()))


def remembering():
    results = {}
    return lambda x, gain: results.setdefault(x.data_ptr(), by_hand(x, gain))


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda x, gain: by_hand(x, gain) * 1.03, "scaled by 1.03"),
        (lambda x, gain: by_hand(x.bfloat16().float(), gain), "outside the tolerance"),
        (lambda x, gain: x.copy_(by_hand(x, gain)), "changed its input"),
        (lambda x, gain: by_hand(x, gain).double(), "with the dtype torch.float64"),
        (remembering(), "whatever the inputs hold"),
    ],
)
def test_a_wrong_function_raises(device, wrong, cause):
    with pytest.raises(AssertionError, match=cause) as raised:
        kbench.check(wrong, rms_norm, *tensors(device))
    assert isinstance(raised.value, kbench.WrongResult)
    assert raised.value.row.status == "wrong"


def test_a_temporary_that_is_left_in_an_output_does_not_pass_for_a_result(device):
    def leaves_a_row(x):
        (2 * x).sum()  # PyTorch gives this temporary's memory to `out`
        out = torch.empty_like(x)
        torch.mul(x[:-1], 2, out=out[:-1])
        return out

    with pytest.raises(kbench.WrongResult, match=r"out\[15,0\] was never written"):
        kbench.check(leaves_a_row, lambda x: 2 * x, tensors(device)[0])


def test_constants_prove_nothing_so_they_get_noise(device):
    x, ones = torch.randn(8, 32, device=device), torch.ones(32, device=device)
    with pytest.raises(kbench.WrongResult):
        kbench.check(lambda x, gain: rms_norm(x, None), rms_norm, x, ones)
    layer = torch.nn.LayerNorm(32, device=device)
    with pytest.raises(kbench.WrongResult):
        kbench.check(lambda x: F.layer_norm(x, (32,)), layer, x)
    kbench.check(lambda x: F.layer_norm(x, (32,), layer.weight, layer.bias), layer, x)
    gain = layer.weight.detach().clone()
    kbench.check(lambda x: F.layer_norm(x, (32,)) * gain, layer, x)


def test_strides_aliases_and_integers_are_kept(device):
    def seen(x, same, wide, rows, scale):
        assert (x.stride(), same is x, wide.stride(), rows.tolist(), scale) == (
            (24, 1),
            True,
            (0, 1),
            [3, 0],
            2,
        )
        return (x * wide + same)[rows] * scale

    x = torch.randn(4, 24, device=device)[:, :8]
    wide = torch.randn(8, device=device).expand(4, 8)
    assert kbench.check(seen, seen, x, x, wide, torch.tensor([3, 0], device=device), 2).status == "ok"


def test_a_row_sum_is_checked_although_a_permutation_does_not_move_it(device):
    x = torch.randn(8, 32, device=device)
    assert kbench.check(lambda x: x.flip(-1).sum(-1), lambda x: x.sum(-1), x).warnings == []
    answer = x.sum(-1)
    with pytest.raises(kbench.WrongResult):
        kbench.check(lambda x: answer.clone(), lambda x: x.sum(-1), x)


def test_inputs_draws_values_with_structure(device):
    def make_inputs():
        a = torch.randn(16, 16, device=device)
        return a @ a.T + 16 * torch.eye(16, device=device)

    def inverse(a):
        return torch.cholesky_inverse(torch.linalg.cholesky_ex(a).L)

    row = kbench.check(inverse, lambda a: torch.linalg.inv_ex(a).inverse, inputs=make_inputs, check="basic")
    assert row.status == "ok"


def test_every_tensor_that_a_side_holds_is_rotated(device):
    weight = torch.randn(64, 64, device=device)
    packed, scratch = weight.t().contiguous(), torch.empty(8, 64, device=device)
    addresses = {"weight": set(), "packed": set(), "scratch": set()}

    def reference(x):
        addresses["weight"].add(weight.data_ptr())
        return x @ weight

    def mine(x):
        addresses["packed"].add(packed.data_ptr())
        addresses["scratch"].add(scratch.data_ptr())
        return torch.mm(x, packed.t(), out=scratch).clone()

    row = kbench.bench(mine, reference, torch.randn(8, 64, device=device), iters=8, rounds=2)
    assert len(addresses["packed"]) == row.details["copies"] == 8
    assert len(addresses["weight"]) >= 8
    assert addresses["scratch"] == {scratch.data_ptr()}
    assert row.bytes == 4 * (64 * 64 + 2 * 8 * 64)


def state_of(device, held):
    on_gpu = device == "cuda"
    return {
        "grad": torch.is_grad_enabled(),
        "generators": [
            torch.get_rng_state().tolist(),
            on_gpu and torch.cuda.get_rng_state().tolist(),
            random.random,
        ],
        "python": random.getstate(),
        "switches": [
            torch.get_float32_matmul_precision(),
            torch.backends.cudnn.allow_tf32,
            torch.backends.cuda.flash_sdp_enabled(),
            torch.get_default_dtype(),
        ],
        "gelu": F.gelu,
        "stream": on_gpu and torch.cuda.current_stream(),
        "interrupt": signal.getsignal(signal.SIGINT),
        "tensors": [(one.data_ptr(), one.dtype, one.requires_grad, one.tolist()) for one in held],
    }


@pytest.mark.parametrize("ending", ["ok", "wrong", "exception", "interrupt", "late interrupt"])
def test_the_caller_is_left_as_it_was(device, ending):
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8)).to(device)
    x, counter = torch.randn(16, 8, device=device, requires_grad=True), torch.zeros(1, device=device)
    calls = []

    def unruly(x):
        calls.append(None)
        torch.backends.cuda.enable_flash_sdp(False)
        torch.backends.cudnn.allow_tf32 = False
        F.gelu = F.relu
        counter.add_(1)
        if ending == "exception":
            raise KeyError("its own")
        if len(calls) == {"interrupt": 1, "late interrupt": 14}.get(ending):
            os.kill(os.getpid(), signal.SIGINT)
        return model(x.add_(1) if ending == "wrong" else x)

    stream = torch.cuda.stream(torch.cuda.Stream()) if device == "cuda" else torch.enable_grad()
    if device == "cuda":
        torch.cuda.synchronize()  # the new stream would not wait for the tensors' first values
    with stream:
        held = [x, counter, *model.parameters(), *model.buffers()]
        before = state_of(device, held)
        raised = {"wrong": kbench.WrongResult, "exception": KeyError}.get(ending, KeyboardInterrupt)
        if ending == "ok":
            kbench.bench(unruly, model, x, **BRIEF)
        else:
            with pytest.raises(raised):
                kbench.bench(unruly, model, x, **BRIEF)
        assert state_of(device, held) == before
    assert kbench.check(by_hand, rms_norm, *tensors(device)).status == "ok"


def test_a_callers_graph_compiled_code_and_memory_survive(gpu):
    x, gain = tensors("cuda")
    compiles = []
    compiled = torch.compile(by_hand, backend=lambda graph, _: compiles.append(graph) or graph)
    compiled(x, gain)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = by_hand(x, gain)
    kbench.bench(by_hand, rms_norm, x, gain, **BRIEF)
    allocated, (free, _) = torch.cuda.memory_allocated(), torch.cuda.mem_get_info()
    kbench.bench(by_hand, rms_norm, x, gain, **BRIEF)
    assert torch.cuda.memory_allocated() == allocated
    assert os.environ.get("PYTEST_XDIST_WORKER") or torch.cuda.mem_get_info()[0] > free - (16 << 20)
    graph.replay()
    torch.testing.assert_close(result, compiled(x, gain))
    assert len(compiles) == 1


def test_it_works_in_inference_mode_and_under_autocast(device):
    with torch.inference_mode():
        layer, x = torch.nn.Linear(16, 16, device=device), torch.randn(4, 16, device=device)
        kbench.bench(lambda x: F.linear(x, layer.weight, layer.bias), layer, x, **BRIEF)
    kbench.bench(lambda x: F.linear(x, layer.weight, layer.bias), layer, x, **BRIEF)
    with torch.autocast(device, torch.bfloat16):
        row = kbench.check(lambda x: layer(x), layer, x)
    assert row.details["limit_rel_l2"] > 1e-3


def test_a_compiled_baseline_and_stated_work(device):
    x, gain = tensors(device, 512, 1024)
    row = kbench.bench(
        by_hand, rms_norm, x, gain, baseline=torch.compile(rms_norm), flops=5, bytes=1e6, **BRIEF
    )
    assert (row.baseline, row.flops, row.bytes) == ("baseline", 5, 1e6)
    row = kbench.bench(by_hand, rms_norm, x, gain, bytes=1e9, **BRIEF)
    assert (row.floor_us, row.gbps) == (None, None)


def test_a_sweep_keeps_its_wrong_rows(device, tmp_path):
    def make_inputs(rows, width, dtype):
        return [one.to(dtype) for one in tensors(device, rows, width)]

    functions = {"mine": by_hand, "narrow": lambda x, gain: by_hand(x, gain) * (x.shape[1] < 32)}
    result = kbench.sweep(
        functions, rms_norm, make_inputs, rows=[2, 4, 8], width=[16, 32], dtype=torch.float32, **BRIEF
    )
    assert [row.status for row in result.rows] == ["ok", "ok", "ok", "wrong"] * 3
    assert result.rows[-1].dims == {"rows": 8, "width": 32, "dtype": "float32"}
    assert "<iframe" in result._repr_html_()
    result.save(tmp_path / "sweep.json")
    check_schema(json.loads((tmp_path / "sweep.json").read_text()))
    pytest.importorskip("pandas")
    assert result.to_pandas().query("status == 'wrong'")["width"].tolist() == [32] * 3


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"itres": 3}, "did you mean 'iters'"),
        ({"iters": 0}, "too small"),
        ({"cache": "cool"}, "did you mean 'cold'"),
        ({"cache": ["cold", "warm"]}, "kbench.sweep takes several"),
        ({"baseline": "torch"}, "unknown baseline"),
        ({"breakdown": True}, "needs isolate=True"),
    ],
)
def test_a_bad_keyword_is_named(keywords, message):
    with pytest.raises(kbench.UsageError, match=message):
        kbench.bench(by_hand, rms_norm, *tensors("cpu"), **keywords)


ISOLATED = """
import kbench, sys, torch, triton, triton.language as tl

@triton.jit
def double(x, y, n, STRAY: tl.constexpr):
    i = tl.arange(0, 1024)
    tl.store(y + i, 2 * tl.load(x + i + STRAY * (i == 1023)), i < n)

def mine(x, stray):
    y = torch.empty_like(x)
    double[(1,)](x, y, 1024 - stray, stray)
    y[-1] = 2 * x[-1]
    return y

x = torch.randn(1024, device=sys.argv[1])
print(kbench.check(mine, lambda x, _: 2 * x, x, 0, isolate=True).status)
try:
    kbench.check(mine, lambda x, _: 2 * x, x, 1, isolate=True)
except kbench.WrongResult as error:
    print(error)
print(float((x - x).sum()))
"""


def test_isolate_finds_a_stray_read_and_the_caller_goes_on(device, tmp_path):
    pytest.importorskip("cloudpickle")
    (tmp_path / "script.py").write_text(ISOLATED)
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "TRITON_INTERPRET": str(int(device == "cpu"))}
    right, stray, after = subprocess.check_output(
        [sys.executable, tmp_path / "script.py", device], env=env, text=True
    ).splitlines()
    assert (right, after) == ("ok", "0.0")
    assert "past the end of x" in stray


def test_a_sweep_ranks_its_functions(device):
    functions = {
        "slow": lambda x: [2 * x for _ in range(50)][-1],
        "fast": lambda x: x + x,
        "wrong": lambda x: 3 * x,
    }
    result = kbench.sweep(
        functions, lambda x: 2 * x, lambda n: torch.randn(n, device=device), n=[64, 128], iters=20
    )
    assert [impl for _, impl in result.leaderboard()] == ["fast", "slow"]


def test_every_row_of_a_shape_is_checked_on_the_inputs_that_prove_its_tolerance():
    def mean_square(x):
        return x.square().mean()

    functions = {"first": mean_square, "second": lambda x: mean_square(x)}
    result = kbench.sweep(functions, mean_square, lambda: torch.rand(1 << 16).bfloat16(), check_only=True)
    first, second = (row.details.get("checked_input_scale") for row in result)
    assert first == second
    assert first is not None


def test_two_gains_of_ones_are_told_apart(device):
    def reference(x, first, second):
        return x * first + x.sin() * second

    x, ones = torch.randn(16, 64, device=device), torch.ones(64, device=device)
    with pytest.raises(kbench.WrongResult):
        kbench.check(lambda x, first, second: reference(x, second, first), reference, x, ones, ones.clone())

    module = torch.nn.Module()
    module.first, module.second = torch.nn.Parameter(ones.clone()), torch.nn.Parameter(ones.clone())

    def right(x):
        return reference(x, module.first, module.second)

    assert kbench.check(right, right, x).status == "ok"
    with pytest.raises(kbench.WrongResult):
        kbench.check(lambda x: reference(x, module.second, module.first), right, x)


def test_parameters_that_start_as_copies_or_norms_get_noise(device):
    x, first = torch.randn(8, 32, device=device), torch.nn.Linear(32, 32, device=device)
    layers = torch.nn.Sequential(first, copy.deepcopy(first))
    assert kbench.check(lambda x: layers[1](layers[0](x)), layers, x).status == "ok"
    with pytest.raises(kbench.WrongResult):
        kbench.check(lambda x: first(first(x)), layers, x)

    normed = torch.nn.utils.parametrizations.weight_norm(first)
    direction = normed.parametrizations.weight.original1
    assert kbench.check(lambda x: x @ normed.weight.T + normed.bias, normed, x).status == "ok"
    with pytest.raises(kbench.WrongResult):
        kbench.check(lambda x: x @ direction.T + normed.bias, normed, x)


def test_new_values_keep_a_triangle_and_a_causal_mask(device):
    def reference(lower, mask):
        return (lower @ lower + mask).softmax(-1)

    def relying(lower, mask):
        return reference(lower.tril(), torch.full_like(mask, -torch.inf).triu(1))

    lower = torch.randn(32, 32, device=device).tril()
    mask = torch.full_like(lower, -torch.inf).triu(1)
    assert kbench.bench(relying, reference, lower, mask, **BRIEF).status == "ok"
    cached = reference(lower, mask)
    with pytest.raises(kbench.WrongResult):
        kbench.bench(lambda lower, mask: cached.clone(), reference, lower, mask, **BRIEF)
