"""A large field of Triton candidates, whose winner and failures are known by construction."""

import itertools
import time

import pytest

pytest.importorskip("triton")
pytestmark = pytest.mark.timed

PROBLEM = """
import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(4000))
    def forward(self, x):
        return torch.nn.functional.rms_norm(x, (4000,), self.weight, 1e-6)
def get_inputs():
    return [torch.randn(2048, 4000)]
"""
SOLUTION = """
import torch, triton, triton.language as tl

@triton.jit
def norm(x, weight, out, WIDTH: tl.constexpr):
    columns = tl.arange(0, 4096)
    places, inside = tl.program_id(0) * WIDTH + columns, columns < WIDTH
    values = tl.load(x + places, inside, 0.0)
    scale = tl.rsqrt(tl.sum(values * values) / WIDTH + 1e-6)
    tl.store(out + places, values * scale * tl.load(weight + columns, inside), inside)

class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(4000))
    def forward(self, x):
        out = torch.empty_like(x)
        for _ in range({passes}):
            norm[(len(x),)](x, self.weight, out, 4000, num_warps={warps})
        return out
"""
FAULTS = {
    "no_gain": (" * tl.load(weight + columns, inside)", ""),
    "gain_reversed": ("weight + columns", "weight + WIDTH - 1 - columns"),
    "padded_mean": ("/ WIDTH +", "/ 4096 +"),
    "no_root": ("tl.rsqrt", "1 / "),
    "large_epsilon": ("1e-6", "1e-2"),
    "padding_of_ones": ("inside, 0.0", "inside, 1.0"),
    "in_bf16": ("values * scale", "values.to(tl.bfloat16) * scale"),
    "last_row_unwritten": ("len(x),", "len(x) - 1,"),
    "last_column_unwritten": ("inside), inside)", "inside), columns < WIDTH - 1)"),
    "a_row_too_many": ("len(x),", "len(x) + 1,"),
    "unmasked_store": ("inside), inside)", "inside))"),
    "unmasked_gain": ("weight + columns, inside", "weight + columns"),
    "in_place": ("torch.empty_like(x)", "x"),
    "cached": ("return out", "return vars(self).setdefault('first', out)"),
    "other_dtype": ("return out", "return out.double()"),
    "other_shape": ("return out", "return out[1:]"),
    "no_result": ("return out", "return None"),
    "kernel_does_not_compile": ("0, 4096", "0, 4000"),
    "syntax_error": ("def forward", "def forward:"),
    "exits": ("return out", "import os; os._exit(0)"),
}


def test_the_winner_of_a_hundred_candidates_is_named_in_time(gpu, tmp_path, record_figure):
    fastest = SOLUTION.format(passes=1, warps=8)
    slower = itertools.islice(itertools.product(range(2, 22), (4, 8, 16, 32)), 79)
    sources = {
        **{
            f"passes_{passes}_{warps}": SOLUTION.format(passes=passes, warps=warps)
            for passes, warps in slower
        },
        **{name: fastest.replace(*edit) for name, edit in FAULTS.items()},
        "one_pass": fastest,
    }
    assert len(set(sources.values())) == 100
    (tmp_path / "ref.py").write_text(PROBLEM)
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)

    started = time.monotonic()
    rows = gpu.rows("--problem", "ref.py", "--artifact", *sorted(f"{name}.py" for name in sources), status=1)
    seconds = time.monotonic() - started
    record_figure("Seconds to judge 100 Triton candidates, of which 20 are broken", f"{seconds:.0f}")
    assert {row["impl"] for row in rows if row["status"] != "ok"} == set(FAULTS)
    assert [row["impl"] for row in rows if row["details"].get("rank") == 1] == ["one_pass"]
    assert seconds < 150
