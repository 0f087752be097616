"""Right and wrong solutions of models whose weights, state or inputs are easy to misjudge."""

from textwrap import indent

import pytest

pytest.importorskip("torch")

MODULE = """
class {name}(nn.Module):
    def __init__(self):
        super().__init__()
{init}
    def forward(self, {parameters}):
{forward}
"""
HEADER = "import torch\nimport torch.nn as nn\nimport torch.nn.functional as F\n"


def judge(program, forward, inputs="torch.randn(8, 32)", parameters="x", init="", flags=(), **solutions):
    """A solution is its forward, or its init and its forward. Its name starts with its status."""

    def module(name, own_init, body):
        own_init, body = (indent(text, " " * 8) for text in (own_init, body))
        return HEADER + MODULE.format(name=name, init=own_init, parameters=parameters, forward=body)

    problem = module("Model", init, forward) + f"def get_inputs():\n    return [{inputs}]\n"
    (program.folder / "ref.py").write_text(problem)
    for name, solution in solutions.items():
        parts = solution if isinstance(solution, tuple) else (init, solution or forward)
        (program.folder / f"{name}.py").write_text(module("ModelNew", *parts))
    files = [f"{name}.py" for name in solutions]
    flags = ("--iters", 2, "--rounds", 2, "--json-out", "out.json", *flags)
    program.start("--problem", "ref.py", "--artifact", *files, *flags).communicate()
    rows = program.read("out.json")["rows"]
    assert {row["impl"] for row in rows} == set(solutions)
    assert [
        (row["impl"], row.get("message")) for row in rows if not row["impl"].startswith(row["status"])
    ] == []
    return {row["impl"]: row for row in rows}


def test_fusing_layers_may_renumber_a_sequential(anywhere):
    layers = "nn.Linear(32, 32), nn.BatchNorm1d(32)"
    fused = f"self.net = nn.ModuleList([layer for _ in range(4) for layer in ({layers})])"
    loop = (
        "for linear, norm in zip(self.net[::2], self.net[1::2]{}):\n    x = norm(linear(x)).tanh()\nreturn x"
    )
    judge(
        anywhere,
        "return self.net(x)",
        init=f"self.net = nn.Sequential(*[layer for _ in range(4) for layer in ({layers}, nn.Tanh())])",
        ok_fused=(fused, loop.format("")),
        wrong_order=(fused, loop.format("[::-1]")),
    )


def test_a_solution_may_derive_a_weight_in_its_place(anywhere):
    layer = "self.layer = nn.Linear(32, 32, bias=False)\n"
    judge(
        anywhere,
        "return self.layer(x) / 2",
        init=layer,
        ok_folded=(layer + "self.layer.weight.data /= 2", "return self.layer(x)"),
        ok_transposed=(
            "self.w = nn.Parameter(nn.Linear(32, 32, bias=False).weight.T.clone())",
            "return x @ self.w / 2",
        ),
        ok_own_range=("self.w = nn.Parameter(torch.rand(32, 32))", "return x @ self.w.T / 2"),
        wrong_twice=(layer + "self.layer.weight.data /= 4", "return self.layer(x)"),
    )


def test_the_very_first_call_counts_where_a_weight_is_derived(anywhere):
    layer = "self.layer = nn.Linear(32, 32, bias=False)\n"
    folded = layer + "self.layer.weight.data /= 2"
    tuning = "calls = 1 if 'is_tuned' in globals() else 3\nglobals()['is_tuned'] = True\n"
    rows = judge(
        anywhere,
        "return total.add_(self.layer(x) / 2)",
        "torch.randn(8, 32), torch.randn(8, 32)",
        "total, x",
        init=layer,
        ok_folded=(folded, "return total.add_(self.layer(x))"),
        wrong_at_first=(folded, tuning + "return total.add_(calls * self.layer(x))"),
    )
    assert "very first call" in rows["wrong_at_first"]["message"]


def test_a_weight_that_a_solution_leaves_to_be_loaded_gets_the_references(anywhere):
    gain = "self.gain = nn.Parameter(torch.full((32,), {}))"
    forward = "return x.sin() * self.gain"
    judge(anywhere, forward, init=gain.format(1.0), ok_unset=(gain.format("torch.nan"), forward))


def test_equal_constants_are_told_apart_by_their_names(anywhere):
    def norms(*names):
        return "".join(f"self.{name} = nn.LayerNorm(32)\n" for name in names)

    fold = "self.gain, self.shift = 2 * self.{0}.weight.detach(), 2 * self.{0}.bias.detach()"
    folded = "return F.layer_norm(x, (32,), self.gain, self.shift) + self.{}(x.sin())"
    judge(
        anywhere,
        "return 2 * self.q(x) + self.k(x.sin())",
        init=norms("q", "k"),
        ok_reordered=(norms("k", "q") + fold.format("q"), folded.format("k")),
        ok_renamed=(norms("b", "a") + fold.format("a"), folded.format("b")),
        wrong_swapped="return 2 * self.k(x) + self.q(x.sin())",
        wrong_one_twice=(norms("q"), "return 2 * self.q(x) + self.q(x.sin())"),
    )


@pytest.mark.parametrize(
    ("start", "forward"),
    [("torch.full((32,), 1e-6)", "x + self.weight * x.sin()"), ("torch.eye(32)", "x @ self.weight")],
)
def test_a_weight_that_starts_with_no_effect_must_be_used(anywhere, start, forward):
    init = f"self.weight = nn.Parameter({start})"
    judge(anywhere, f"return {forward}", init=init, ok_copy="", wrong_ignored="return x.clone()")


@pytest.mark.parametrize(
    ("normed", "direction"),
    [
        ("nn.utils.parametrizations.weight_norm({})", "parametrizations.weight.original1"),
        ("nn.utils.parametrizations.weight_norm({}, dim=None)", "parametrizations.weight.original1"),
        ("nn.utils.weight_norm({}, dim=1)", "weight_v"),
    ],
)
def test_a_gain_that_starts_as_a_norm_must_be_used(anywhere, normed, direction):
    layer = f"self.layer = {normed.format('nn.Linear(32, 16, bias=False)')}\n"
    judge(
        anywhere,
        "return self.layer(x)",
        init=layer,
        ok_copy="",
        ok_folded=(layer + "self.folded = self.layer(torch.eye(32)).detach()", "return x @ self.folded"),
        wrong_direction=f"return x @ self.layer.{direction}.T",
        wrong_plain=("self.layer = nn.Linear(32, 16, bias=False)", "return self.layer(x)"),
    )


def test_layers_that_start_as_copies_must_each_be_used(anywhere):
    def cloned(name, change=""):
        layer = f"import copy\nlayer = nn.Linear(32, 32)\n{change}\n"
        return layer + f"self.{name} = nn.ModuleList(copy.deepcopy(layer) for _ in range(3))"

    def through(layers, call="layer(x)"):
        return f"for layer in {layers}:\n    x = {call}.tanh()\nreturn x"

    packed = through("self.layers", "(x @ layer.packed + layer.bias)")
    judge(
        anywhere,
        through("self.layers"),
        init=cloned("layers"),
        ok_copy="",
        ok_renamed=(cloned("blocks"), through("self.blocks[::-1]")),
        ok_packed=(cloned("layers", "layer.packed = layer.weight.detach().T.clone()"), packed),
        ok_halved=(cloned("layers", "layer.weight.data /= 2"), through("self.layers", "layer(2 * x)")),
        ok_drawn_apart=(
            "self.layers = nn.ModuleList(nn.Linear(32, 32) for _ in range(3))",
            through("self.layers"),
        ),
        wrong_first_only=through("[self.layers[0]] * 3"),
        wrong_shared=("self.layer = nn.Linear(32, 32)", through("[self.layer] * 3")),
    )


def test_a_transformer_encoders_layers_are_told_apart(anywhere):
    judge(
        anywhere,
        "return self.encoder(x)",
        init="self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64), 2)",
        ok_looped="first, second = self.encoder.layers\nreturn second(first(x))",
        wrong_reversed="first, second = self.encoder.layers\nreturn first(second(x))",
    )


def test_equal_parameters_that_are_frozen_may_be_masks(anywhere):
    mask = "nn.Parameter(torch.ones(8, 32).tril(), requires_grad=False)"
    forward = "return x * self.first + x.sin() * self.second"
    init = f"self.first, self.second = {mask}, {mask}"
    judge(anywhere, forward, init=init, ok_computed=("", "return (x + x.sin()).tril()"))


def test_a_frozen_norms_buffers_must_be_used_and_a_filters_need_not(anywhere):
    holder = (
        "self.part = type({!r}, (nn.Module,), {{}})()\nself.part.register_buffer('weight', torch.ones(32))"
    )
    forward = "return x.sin() * self.part.weight"
    judge(anywhere, forward, init=holder.format("FrozenBatchNorm"), ok_copy="", wrong="return x.sin()")
    judge(anywhere, forward, init=holder.format("BoxFilter"), ok_ignored="return x.sin()")


def test_inputs_that_are_constant_must_be_used(anywhere):
    judge(
        anywhere,
        "return x * a + x.sin() * b + c",
        "torch.randn(8, 32), torch.ones(32), torch.ones(32), torch.zeros(32)",
        "x, a, b, c",
        ok_copy="",
        wrong_swapped="return x * b + x.sin() * a + c",
        wrong_ignored="return x * a + x.sin() * b",
    )


def test_a_buffer_may_be_updated_by_assignment(anywhere):
    update = (
        "norm = self.norm\n"
        "norm.running_mean{0} = torch.lerp(norm.running_mean, x.mean(0), {1})\n"
        "norm.running_var{0} = torch.lerp(norm.running_var, x.var(0), {1})\n"
        "return F.batch_norm(x, None, None, norm.weight, norm.bias, True)"
    )
    judge(
        anywhere,
        "return self.norm(x)",
        init="self.norm = nn.BatchNorm1d(32)",
        ok_assigned=update.format("", 0.1),
        ok_data=update.format(".data", 0.1),
        wrong_momentum=update.format("", 0.9),
    )


@pytest.mark.parametrize(
    "init", ["self.register_buffer('h', torch.randn(8, 32))", "self.h = torch.randn(8, 32)"]
)
def test_a_reference_may_update_its_state_by_assignment(anywhere, init):
    judge(
        anywhere,
        "old, self.h = self.h, (self.h + x).tanh()\nreturn old, 2 * self.h",
        init=init,
        ok_copy="",
        ok_in_place="return self.h.clone(), 2 * self.h.add_(x).tanh_()",
        wrong_stateless="return self.h.clone(), 2 * (self.h + x).tanh()",
    )


def test_a_lambda_runs_the_layers_that_its_module_has(anywhere):
    judge(
        anywhere,
        "return self.run(x)",
        init="layer = self.layer = nn.Linear(32, 32)\nself.run = lambda x: layer(x)",
        ok_copy="",
        wrong_without_bias="self.layer.bias = None\nreturn self.run(x)",
    )


def test_state_by_assignment_has_gradients_too(anywhere):
    forward = "self.mean = torch.lerp(self.mean, x.detach().mean(0), 0.5)\nreturn x.sin() * x"
    init = "self.register_buffer('mean', torch.randn(32))"
    judge(anywhere, forward, init=init, flags=["--backward"], ok_copy="")


def test_what_no_later_call_reads_is_no_state(anywhere):
    judge(
        anywhere,
        "self.calls += 1\nself.last = x.tanh()\nreturn 2 * self.last",
        init="self.calls, self.last = 0, torch.randn(8, 32)",
        ok_without=("", "return 2 * x.tanh()"),
    )


def test_state_that_cannot_be_restored_is_named(anywhere):
    rows = judge(anywhere, "self.step += 1\nreturn x * self.step", init="self.step = 0", unsupported="")
    assert "second call" in rows["unsupported"]["message"]


def test_a_cache_that_starts_empty_must_be_read(anywhere):
    write = "self.cache.index_copy_(0, place, x[None])\n"
    judge(
        anywhere,
        write + "return self.cache.sum(0)",
        "torch.randn(32), torch.randint(0, 1024, (1,))",
        "x, place",
        init="self.register_buffer('cache', torch.zeros(1024, 32))",
        ok_copy="",
        wrong_unread=write + "return x.clone()",
    )


def test_a_dictionary_is_compared_by_its_keys(anywhere):
    judge(
        anywhere,
        "return {'sum': x.sum(1), 'max': x.amax(1), 'none': x[:0]}",
        ok_reordered="return {'none': x[:0], 'max': x.amax(1), 'sum': x.sum(1)}",
        wrong_keys="return {'max': x.sum(1), 'sum': x.amax(1), 'none': x[:0]}",
    )


def test_sizes_and_numbers_may_be_random(anywhere):
    judge(
        anywhere,
        "return x * scale",
        "torch.randn(int(torch.randint(8, 999, ())), 32), 1 + float(torch.rand(()))",
        "x, scale",
        ok_copy="",
        wrong_cached="self.out = vars(self).get('out', x * scale)\nreturn self.out.clone()",
    )


@pytest.mark.parametrize(
    ("pattern", "forward", "relying"),
    [
        ("(a := torch.rand(32, 32)) + a.T", "x @ given", "x @ given.T"),
        ("torch.rand(32, 32).tril()", "x @ given", "x @ given.tril()"),
        ("(torch.rand(8, 32) > 0.5).float()", "x * given", "torch.where(given > 0, x, 0)"),
        ("torch.randn(50).sort()[0]", "torch.bucketize(x, given)", "(given < x[..., None]).sum(-1)"),
    ],
)
def test_a_solution_may_rely_on_the_pattern_of_an_input(anywhere, pattern, forward, relying):
    rows = judge(
        anywhere,
        f"return {forward}",
        f"torch.rand(8, 32), {pattern}",
        "x, given",
        ok_relying=f"return {relying}",
        wrong_on_negatives=f"x = x.abs()\nreturn {forward}",
    )
    assert "wrong on" not in str(rows["ok_relying"]["warnings"])


@pytest.mark.parametrize(
    ("pattern", "relying"),
    [("(a := torch.rand(32, 32)) + a.T", "x @ x.T"), ("torch.rand(32, 32).tril()", "(x @ x.tril()).tril()")],
)
def test_a_matrix_gets_both_signs_and_keeps_its_pattern(anywhere, pattern, relying):
    rows = judge(
        anywhere, "return x @ x", pattern, ok_relying=f"return {relying}", wrong="return (x @ x).relu()"
    )
    assert "both signs" in rows["wrong"]["message"]
    assert "both signs" not in str(rows["ok_relying"]["warnings"])


def test_an_input_with_masked_elements_gets_both_signs(anywhere):
    scores = "torch.rand(8, 256).masked_fill(torch.rand(8, 256) < 0.1, -torch.inf)"
    judge(anywhere, "return x.amax(1)", scores, ok_copy="", wrong="return x.amax(1).relu()")


def test_a_harder_input_that_runs_out_of_memory_is_not_passed_over(anywhere):
    forward = "if x.max() > 100:\n    raise torch.OutOfMemoryError('Out of memory')\nreturn x.exp()"
    rows = judge(anywhere, forward, unsupported="return x.exp()")
    assert "Out of memory" in rows["unsupported"]["message"]


@pytest.mark.parametrize(
    ("forward", "shortcut"), [("F.hardtanh(x)", "x.clamp(max=1)"), ("x.amax(1)", "x.amax(1).relu()")]
)
def test_inputs_from_0_to_1_hide_no_shortcut(anywhere, forward, shortcut):
    judge(anywhere, f"return {forward}", "torch.rand(8, 256)", ok_copy="", wrong=f"return {shortcut}")


@pytest.mark.parametrize(
    "forward",
    [
        "F.binary_cross_entropy(x, x.flip(0), reduction='none')",
        "x[0][(x * 31).long()]",
        "x.gather(1, (x * 31).long())",
        "torch.linalg.cholesky(x.diag_embed() + 0.1 * torch.eye(32, device=x.device))",
    ],
)
def test_harder_inputs_that_the_reference_refuses_are_left_out(anywhere, forward):
    judge(anywhere, f"return {forward}", "torch.rand(8, 32)", ok_copy="", wrong=f"return 1.1 * {forward}")


def test_tf32_is_not_blamed_on_the_cpu(kbench):
    kbench.flags = ("--device", "cpu")
    rows = judge(kbench, "return x @ x.T", wrong="return 1.0005 * x @ x.T")
    assert "TF32" not in rows["wrong"]["message"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_an_unsorted_topk_may_come_in_any_order(anywhere, dtype):
    route = "scores, experts = x.topk({})\nweights = scores.softmax(-1)\nreturn "
    judge(
        anywhere,
        route.format("4, sorted=False") + "weights, experts",
        f"torch.randn(256, 32).to(torch.{dtype})",
        ok_copy="",
        ok_reversed=route.format(4) + "weights.flip(1), experts.flip(1)",
        wrong_pairs=route.format(4) + "weights, experts.flip(1)",
        wrong_experts=route.format(5) + "weights[:, 1:].clone(), experts[:, 1:].clone()",
    )


def test_an_unsorted_topk_has_no_gradient_rows(anywhere):
    forward = "return tuple(x.topk(4, sorted=False))"
    rows = judge(anywhere, forward, flags=["--pass", "backward"], unsupported="return tuple(x.topk(4))")
    assert "sorted=False" in rows["unsupported"]["message"]


def test_a_stable_sort_must_keep_the_order_of_ties(anywhere):
    judge(
        anywhere,
        "return x.argsort(dim=1, stable=True)",
        "torch.randint(0, 9, (8, 32)).float()",
        ok_copy="",
        wrong_unstable="return 31 - x.flip(1).argsort(dim=1, stable=True)",
    )


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        ({"forward": "return x[x > 0]"}, "shape of its reference's result depends"),
        ({"forward": "return x @ x", "inputs": "torch.eye(8).to_sparse_csr()"}, "its input x is sparse"),
        ({"forward": "return self.layer(x)", "init": "self.layer = nn.LazyLinear(8)"}, "a lazy layer"),
    ],
)
def test_what_cannot_be_checked_says_why(anywhere, problem, cause):
    assert cause in judge(anywhere, **problem, unsupported="")["unsupported"]["message"]
