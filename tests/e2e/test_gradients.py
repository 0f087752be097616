"""An input that asks for a gradient has the backward pass checked."""

import kbench
import pytest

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
