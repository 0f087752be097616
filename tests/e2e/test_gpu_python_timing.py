"""kbench's times of PyTorch, against PyTorch's own."""

import runpy
import statistics
import time

import kbench
import pytest
from conftest import PROBLEMS, ROOT

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.timed

TWINS = """
import torch, triton
from mine import BLOCK, geglu

def writes(x, out, R, D):
    geglu[(R * triton.cdiv(D, BLOCK),)](x, out, D, False, BLOCK)

def returns(x, R, D):
    out = x.new_empty(R, D)
    writes(x, out, R, D)
    return out
"""


def own_graph_us(function, row):
    """As many calls and copies as the row had, after emptying L2."""
    dims, calls = row["dims"], row["details"]["iters"]
    inputs = [
        torch.randn(dims["R"], 2 * dims["D"], device="cuda").bfloat16()
        for _ in range(row["details"]["copies"])
    ]
    outputs = [function(x) for x in inputs]
    evictor = torch.ones(64 << 20, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in range(calls):
            outputs[call % len(inputs)] = None
            outputs[call % len(inputs)] = function(inputs[call % len(inputs)])
    samples = []
    for _ in range(9):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        evictor.sum()
        torch.cuda._sleep(400_000)
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        samples.append(start.elapsed_time(stop) * 1e3 / calls)
    return statistics.median(samples)


def test_torch_compile_reads_as_in_pytorchs_own_graph(gpu, record_figure):
    rows = gpu.rows("--kernel", "geglu", "--dims", "R=512,4096", "D=14336", "--baseline", "torch_compile")
    compiled = torch.compile(runpy.run_path(ROOT / "kernels/geglu/pytorch.py")["geglu"], dynamic=False)
    for row in rows:
        own = own_graph_us(compiled, row)
        record_figure(
            "torch.compile's time here, over that in PyTorch's own graph", f"{row['baseline_us'] / own:.3f}"
        )
        assert row["baseline_us"] == pytest.approx(own, rel=0.05)


def test_a_returning_function_reads_as_its_writing_twin(gpu, tmp_path):
    gpu("new", "--kernel", "geglu", "-o", "mine.py")
    (tmp_path / "twins.py").write_text(TWINS)
    flags = (
        "--artifact",
        "twins.py:returns",
        "twins.py:writes",
        "--baseline",
        "twins.writes",
        "--cache",
        "cold,warm",
    )
    rows = gpu.rows("--kernel", "geglu", "--dims", "R=16,512,4096", "D=14336", *flags)
    print([round(row["speedup"], 3) for row in rows])
    assert [row["speedup"] for row in rows] == pytest.approx([1] * 6, abs=0.02)


SILU = """
import torch, triton, triton.language as tl
count = 6 << 20

@triton.jit
def silu(x, out, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + places)
    tl.store(out + places, values * tl.sigmoid(values))

class Model(torch.nn.Module):
    def forward(self, x):
        return x * x.sigmoid()

class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        silu[(x.numel() // 1024,)](x, out, 1024)
        return out

def get_inputs():
    return [torch.randn(count)]
"""


def test_every_call_of_bench_reads_as_the_command_line(gpu, tmp_path, record_figure):
    (tmp_path / "silu.py").write_text(SILU)
    (expected,) = gpu.rows("--problem", "silu.py", "--artifact", "silu.py")
    silu = runpy.run_path(tmp_path / "silu.py")
    for call in range(10):
        x = torch.randn(silu["count"], device="cuda")
        start = time.monotonic()
        row = kbench.bench(silu["ModelNew"](), silu["Model"](), x)
        seconds = time.monotonic() - start
        ratio = row.kernel_us / expected["kernel_us"]
        record_figure(
            "The time from each of ten `kbench.bench` calls, over the command line's", f"{ratio:.3f}"
        )
        assert [row.kernel_us, row.baseline_us] == pytest.approx(
            [expected["kernel_us"], expected["baseline_us"]], rel=0.02
        )
        if call > 0:
            record_figure("Seconds for each of those calls but the first", f"{seconds:.2f}")
            assert seconds < 1


def test_a_python_worker_uses_pytorchs_own_cublaslt(gpu, tmp_path):
    (tmp_path / "mine.py").write_text("""
KERNEL = "gemm"
def run(a, b):
    with open("/proc/self/maps") as maps:
        assert len({line.split()[-1] for line in maps if "libcublasLt" in line}) == 1
    return a @ b.T
""")
    (row,) = gpu.rows("--artifact", "mine.py", "--dims", "M=64", "N=64", "K=64", "--check-only")
    assert (row["status"], row["baseline"]) == ("ok", "cublaslt")
    assert row["details"]["cublaslt"]


def traced_backward_us(model, inputs):
    """The sum of its kernels. The gradients are kept, so that no one address decides the result."""
    inputs = [x.cuda().requires_grad_(x.is_floating_point()) for x in inputs]
    leaves = [x for x in (*inputs, *model.cuda().parameters()) if x.requires_grad]
    out = model(*inputs)
    cotangent, passes = torch.randn_like(out), 20
    for _ in range(2):  # the first is a warm-up
        with torch.profiler.profile() as profile:
            kept = [torch.autograd.grad(out, leaves, cotangent, retain_graph=True) for _ in range(passes)]
            torch.cuda.synchronize()
    return sum(one.device_time for one in profile.events() if one.device_type.name == "CUDA") / len(kept)


# Last, because a profiler slows the later launches of its process.
@pytest.mark.parametrize("problem", ["rms_norm", "cross_entropy"])
def test_backward_alone_reads_as_its_kernels_in_a_trace(gpu, tmp_path, problem):
    small = (PROBLEMS / f"backward/{problem}.py").read_text()
    (tmp_path / "large.py").write_text(small.replace("rows = 16", "rows = 8192").replace("= 256", "= 4096"))
    (row,) = gpu.rows("--problem", "large.py", "--artifact", "large.py", "--pass", "backward")
    large = runpy.run_path(tmp_path / "large.py")
    traced = [traced_backward_us(large[name](), large["get_inputs"]()) for name in ("ModelNew", "Model")]
    print(f"{row['kernel_us']:.1f} and {row['baseline_us']:.1f} us in kbench, {traced} in a trace")
    assert [row["kernel_us"], row["baseline_us"]] == pytest.approx(traced, rel=0.05)
