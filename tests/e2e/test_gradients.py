"""The backward pass: checked when an input asks for a gradient, and timed with backward=True."""

import shlex
import time

import kbench
import pytest
from conftest import PROBLEMS, Program, failures

torch = pytest.importorskip("torch")
F = torch.nn.functional


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bug):
        scale = (x.float().square().mean(-1, keepdim=True) + 1e-6).rsqrt()
        ctx.save_for_backward(x, weight, scale)
        ctx.bug = bug
        return (x * scale * weight).to(x.dtype)

    @staticmethod
    def backward(ctx, dy):
        x, weight, scale = ctx.saved_tensors
        if ctx.bug == "takes_as_contiguous":
            dy = dy.as_strided(dy.shape, (dy.shape[1], 1))
        normed = x * scale
        weighted = dy.float() * (1 if ctx.bug == "ignores_weight" else weight)
        term = 0 if ctx.bug == "misses_a_term" else (weighted * normed).mean(-1, keepdim=True)
        total = (torch.empty_like if ctx.bug == "unzeroed" else torch.zeros_like)(weight, dtype=torch.float32)
        total += (dy * normed).sum(0)
        return ((weighted - normed * term) * scale).to(x.dtype), total.to(x.dtype), None


def check_norm(device, bug, dtype=torch.float32, asks=True):
    norm = torch.nn.RMSNorm(128, 1e-6, device=device, dtype=dtype)
    x = torch.randn(32, 128, device=device, dtype=dtype, requires_grad=asks)
    row = kbench.check(lambda x: RmsNorm.apply(x, norm.weight, bug), norm, x)
    assert (x.grad, norm.weight.grad, norm.weight.requires_grad) == (None, None, True)
    return row


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_right_backward_passes(device, dtype):
    assert check_norm(device, None, dtype).details["gradients"] == "checked"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("bug", "named"),
    [
        ("misses_a_term", "grad x"),
        ("ignores_weight", "grad x"),
        ("unzeroed", "grad weight"),
        ("takes_as_contiguous", "strided cotangent.*grad x"),
    ],
)
def test_a_wrong_gradient_is_named(device, dtype, bug, named):
    with pytest.raises(kbench.WrongResult, match=named):
        check_norm(device, bug, dtype)


def test_no_gradient_is_checked_unless_an_input_asks(device):
    assert "gradients" not in check_norm(device, "misses_a_term", asks=False).details


class ForwardOnly(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x


@pytest.mark.parametrize(
    "mine", [lambda x: 2 * x.detach(), ForwardOnly.apply, lambda x: torch.mul(x, 2, out=torch.empty_like(x))]
)
def test_a_kernel_for_inference_alone_passes_and_says_so(device, mine):
    row = kbench.check(mine, lambda x: 2 * x, torch.randn(64, device=device, requires_grad=True))
    assert "records no backward" in row.details["gradients"]


@pytest.mark.parametrize("seed", range(3))
def test_a_relu_that_flips_and_a_gradient_that_cancels_are_no_faults(device, seed):
    torch.manual_seed(seed)
    linear, norm = torch.nn.Linear(256, 1024, device=device), torch.nn.BatchNorm1d(1024, device=device)

    def in_two_halves(x):
        return norm(
            x[:, :128] @ linear.weight.T[:128] + x[:, 128:] @ linear.weight.T[128:] + linear.bias
        ).relu()

    x = torch.randn(2048, 256, device=device, requires_grad=True)
    assert kbench.check(in_two_halves, lambda x: norm(linear(x)).relu(), x).details["gradients"] == "checked"


def test_a_problem_file_has_its_gradients_checked(anywhere, tmp_path):
    problem = """
import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.LayerNorm(64)
    def forward(self, x):
        return self.norm(x)
def get_inputs():
    return [torch.randn(16, 64, requires_grad=True)]
"""
    frozen = (
        "def forward(self, x): return torch.layer_norm(x, (64,), self.norm.weight.detach(), self.norm.bias)"
    )
    (tmp_path / "problem.py").write_text(problem)
    (tmp_path / "right.py").write_text(f"{problem}class ModelNew(Model): pass")
    (tmp_path / "frozen.py").write_text(f"{problem}class ModelNew(Model):\n    {frozen}")
    flags = ("--problem", "problem.py", "--artifact", "right.py", "frozen.py", "--iters", 2, "--rounds", 2)
    right, wrong = anywhere.rows(*flags, status=1)
    assert right["details"]["gradients"] == "checked"
    assert "grad norm.weight" in wrong["message"]


QUICK = {"iters": 2, "rounds": 2, "backward": True}


def bench_norm(device, bug, **keywords):
    norm = torch.nn.RMSNorm(128, 1e-6, device=device)
    x = torch.randn(32, 128, device=device)
    return kbench.bench(lambda x: RmsNorm.apply(x, norm.weight, bug), norm, x, **QUICK, **keywords)


def test_backward_gives_three_rows_that_print_and_save_together(device, tmp_path):
    row = bench_norm(device, None)
    row.save(tmp_path / "rows.json")
    rows = kbench.load(tmp_path / "rows.json").to_dict()["rows"]
    assert [one.get("pass") for one in rows] == [None, "forward+backward", "backward"]
    assert [one["kernel_us"] for one in rows] == [
        one.kernel_us for one in (row, row.forward_backward, row.backward)
    ]
    assert row.backward.shape == f"{row.shape}/backward"
    assert row.backward.shape in repr(row)


@pytest.mark.parametrize(
    ("bug", "named"),
    [("misses_a_term", "grad x"), ("unzeroed", "grad weight"), ("takes_as_contiguous", "strided.*grad x")],
)
def test_backward_covers_inputs_that_do_not_ask(device, bug, named):
    with pytest.raises(kbench.WrongResult, match=named) as raised:
        bench_norm(device, bug)
    assert raised.value.row.shape.endswith("/forward+backward")


class Sleepy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        time.sleep(0.03)
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, dy):
        Sleepy.saved_addresses.add(ctx.saved_tensors[0].data_ptr())
        time.sleep(0.003)
        return 2 * dy * ctx.saved_tensors[0]


def test_backward_alone_times_no_forward_and_rotates_what_was_saved():
    Sleepy.saved_addresses = set()
    row = kbench.time(Sleepy.apply, torch.randn(64), **{**QUICK, "iters": 4})
    assert 3000 <= row.backward.kernel_us < 30_000 <= row.kernel_us
    assert row.forward_backward.kernel_us >= 33_000
    assert len(Sleepy.saved_addresses) >= row.backward.details["copies"] > 1


def test_the_work_of_each_pass_is_its_own(device):
    a, b = torch.randn(64, 96, device=device), torch.randn(96, 32, device=device)
    row = kbench.bench(torch.mm, torch.matmul, a, b, **QUICK)
    gemm = 2 * 64 * 96 * 32
    assert [one.flops for one in (row, row.forward_backward, row.backward)] == [gemm, 3 * gemm, 2 * gemm]
    assert row.backward.bytes == 4 * 64 * 32 + 2 * (a.nbytes + b.nbytes)

    x = torch.randn(64, 64, device=device)
    assert kbench.bench(torch.tanh, torch.tanh, x, **QUICK).backward.bytes == 3 * x.nbytes


@pytest.mark.parametrize("is_spelled_out", [False, True])
def test_the_backward_of_attention_follows_its_mask(is_spelled_out):
    def attend(q, k, v):
        if not is_spelled_out:
            return F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return (q @ k.mT).masked_fill(torch.ones(32, 32, dtype=torch.bool).triu(1), -torch.inf).softmax(
            -1
        ) @ v

    row = kbench.bench(attend, attend, *torch.randn(3, 1, 2, 32, 16), **QUICK)
    assert row.backward.flops == pytest.approx((2 if is_spelled_out else 2.5) * row.flops)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.save_for_backward(factor)
        return x * factor

    @staticmethod
    def backward(ctx, dy):
        return dy * ctx.saved_tensors[0], None


def test_an_input_may_go_without_a_gradient_only_where_others_ask(device):
    x, factor = torch.randn(2, 64, device=device)
    with pytest.raises(kbench.WrongResult, match="gives no grad factor"):
        kbench.check(Scale.apply, lambda x, factor: x * factor, x, factor, backward=True)
    row = kbench.check(
        Scale.apply, lambda x, factor: x * factor, x.clone().requires_grad_(), factor, backward=True
    )
    assert "no grad factor" in row.backward.details["gradients"]


class Thrifty(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(2 * x)
        return x * x

    @staticmethod
    def backward(ctx, dy):
        return ctx.saved_tensors[0].data.mul_(dy)


def test_a_backward_that_reuses_what_it_saved_is_not_called_wrong(device):
    result = kbench.sweep(Thrifty.apply, torch.square, lambda: torch.randn(64, device=device), **QUICK)
    assert [row.status for row in result] == ["ok", "ok", "unsupported"]
    assert "overwrites" in result.rows[2].message


def test_a_solution_with_no_backward_gets_no_backward_rows(device):
    with pytest.raises(kbench.Unsupported, match="records no backward"):
        kbench.bench(ForwardOnly.apply, lambda x: 2 * x, torch.randn(64, device=device), **QUICK)


def test_buffers_and_integer_inputs_are_no_obstacle(device):
    model = torch.nn.Sequential(torch.nn.Embedding(50, 16), torch.nn.BatchNorm1d(16)).to(device)
    row = kbench.bench(lambda ids: model(ids), model, torch.randint(50, (32,), device=device), **QUICK)
    assert row.backward.speedup > 0
    assert not model[1].running_mean.any()


def test_a_compiled_function_works_as_the_baseline(device):
    def reference(x, w):
        return (x * w).sin().exp()

    x, w = torch.randn(2, 256, device=device)
    assert (
        kbench.bench(reference, reference, x, w, baseline=torch.compile(reference), **QUICK).backward.speedup
        > 0
    )


def test_the_flag_gives_rows_that_each_have_their_own_command(anywhere, tmp_path):
    (tmp_path / "problem.py").write_text("""
import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.LayerNorm(64)
    def forward(self, x):
        return self.norm(x).sin()
class ModelNew(Model): pass
def get_inputs():
    return [torch.randn(16, 64)]
""")
    flags = ("--problem", "problem.py", "--artifact", "problem.py", "--iters", 2, "--rounds", 2)
    run = anywhere(*flags, "--backward", "--baseline", "torch_compile", "--json-out", "out.json")
    assert "Traceback" not in run.stderr
    rows = anywhere.read("out.json")["rows"]
    assert [row["shape"] for row in rows] == ["default", "default/forward+backward", "default/backward"]
    assert all(row["details"]["baseline_compiled_graphs"] > 0 for row in rows)
    (again,) = Program(anywhere.path, tmp_path).rows(*shlex.split(rows[2]["repro"])[1:])
    assert (again["shape"], again["status"]) == ("default/backward", "ok")
    assert "for a --problem" in anywhere.refusal("--kernel", "norm", "--backward")


@pytest.mark.parametrize(("problem", "weight"), [("rms_norm", "norm.weight"), ("cross_entropy", "weight")])
def test_each_fault_of_a_triton_backward_is_named(anywhere, problem, weight):
    pytest.importorskip("triton")
    path = PROBLEMS / f"backward/{problem}.py"
    named = {
        "missing_term": "grad x",
        "ignored_weight": "grad x",
        "unzeroed": f"grad {weight}",
        "taken_as_contiguous": "strided cotangent",
    }
    flags = ("--problem", path, "--artifact", path, "--check-only")
    rows = anywhere.rows(*flags, "--pass", "backward", "--define", f"BUG={','.join(named)}", status=1)
    for row, words in zip(rows, named.values(), strict=True):
        assert (row["status"], words in row["message"]) == ("wrong", True), row["message"]
    assert failures(anywhere.rows(*flags, "--backward")) == []


def test_a_problem_may_run_autograd_in_its_own_forward(anywhere, tmp_path):
    (tmp_path / "problem.py").write_text("""
import torch
class Model(torch.nn.Module):
    def forward(self, x, dy):
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            return torch.autograd.grad(x.softmax(-1), x, dy)
class ModelNew(Model): pass
def get_inputs():
    return [torch.randn(64, 256), torch.randn(64, 256)]
""")
    assert failures(anywhere.rows("--problem", "problem.py", "--artifact", "problem.py", "--rounds", 2)) == []
