"""How long each operation takes inside the model: its kernels' time on a GPU, and the clock's on the CPU."""

import bisect
import json
import statistics
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from .._library import Json
from ..errors import Unsupported
from .dataflow import Signature, signature_of
from .running import ModuleCall, Observer, Subject

RUNS = 3
OPERATION_LABEL, MODULE_LABEL = "kbench operation ", "kbench module "


@dataclass
class Kernel:
    """One that no operator of PyTorch's launched, such as a Triton kernel."""

    name: str
    call: ModuleCall
    us: float


@dataclass
class Times:
    # Of one call, from each run. A model whose path depends on rounding need not repeat itself exactly.
    samples: dict[tuple[Any, ...], list[float]] = field(default_factory=lambda: defaultdict(list))
    own_kernels: list[Kernel] = field(default_factory=list)

    def add(self, signatures: list[Signature], times_us: list[float]) -> None:
        for signature, us in zip(signatures, times_us, strict=True):
            self.samples[signature].append(us)
            self.samples[signature.module, signature.operator].append(us)

    def of(self, signature: Signature) -> float:
        return statistics.median(
            self.samples[signature] or self.samples[signature.module, signature.operator] or [0]
        )


class Clock(Observer):
    def __init__(self) -> None:
        super().__init__()
        self.signatures: list[Signature] = []
        self.times_us: list[float] = []

    def observe(self, function: Any, args: Any, kwargs: Any) -> Any:
        start = time.perf_counter()
        result = function(*args, **kwargs)
        self.times_us.append(1e6 * (time.perf_counter() - start))
        self.signatures.append(signature_of(self.call, function, args, kwargs, result))
        return result


class Labeller(Observer):
    """Puts each operation, and each change of module, on the profiler's timeline."""

    def __init__(self) -> None:
        super().__init__()
        self.signatures: list[Signature] = []
        self.visits: list[ModuleCall | None] = []

    def mark(self, call: ModuleCall | None) -> None:
        with torch.profiler.record_function(f"{MODULE_LABEL}{len(self.visits)}"):
            self.visits.append(call)

    def observe(self, function: Any, args: Any, kwargs: Any) -> Any:
        with torch.profiler.record_function(f"{OPERATION_LABEL}{len(self.signatures)}"):
            result = function(*args, **kwargs)
        self.signatures.append(signature_of(self.call, function, args, kwargs, result))
        return result


def attribute_kernels(events: list[Json], labeller: Labeller) -> tuple[list[float], list[Kernel]]:
    """A kernel belongs to whatever the host was doing when it launched it. `events` are a Chrome trace's."""

    def labelled(label: str) -> list[Json]:
        own = (one for one in events if one.get("cat") == "user_annotation" and one["name"].startswith(label))
        return sorted(own, key=lambda one: int(one["name"].removeprefix(label)))

    def latest(spans: list[Json], moment: float) -> int:
        return bisect.bisect_right(spans, moment, key=lambda one: one["ts"]) - 1

    operations, marks = labelled(OPERATION_LABEL), labelled(MODULE_LABEL)
    launches = (one for one in events if one.get("cat") in ("cuda_runtime", "cuda_driver"))
    launched_at = {one["args"]["correlation"]: one["ts"] for one in launches}
    times_us, own_kernels = [0.0] * len(labeller.signatures), []
    for kernel in (one for one in events if one.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")):
        moment: Any = launched_at.get(kernel["args"]["correlation"], kernel["ts"])
        operation, mark = latest(operations, moment), latest(marks, moment)
        if operation >= 0 and moment <= operations[operation]["ts"] + operations[operation]["dur"]:
            times_us[operation] += kernel["dur"]
        elif mark >= 0 and (call := labeller.visits[mark]):
            own_kernels.append(Kernel(kernel["name"], call, kernel["dur"]))
    return times_us, own_kernels


def profile(subject: Subject, labeller: Labeller) -> list[Json]:
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(
        activities=activities[: 1 + (subject.device.type == "cuda")], acc_events=True
    ) as profiler:
        subject.run(labeller)
        if subject.device.type == "cuda":
            torch.cuda.synchronize(subject.device)
    with tempfile.TemporaryDirectory(prefix="kbench-") as folder:
        path = Path(folder, "trace.json")
        profiler.export_chrome_trace(str(path))
        events: list[Json] = json.loads(path.read_text(encoding="utf-8", errors="replace"))["traceEvents"]
    return events


def time_operations(subject: Subject) -> Times:
    times = Times()
    subject.run(Clock())  # tuning and caching are over after this
    for _ in range(RUNS):
        if subject.device.type == "cpu":
            subject.run(clock := Clock())
            times.add(clock.signatures, clock.times_us)
            continue
        labeller = Labeller()
        times_us, times.own_kernels = attribute_kernels(profile(subject, labeller), labeller)
        if not any(times_us) and not times.own_kernels:
            raise Unsupported(
                "PyTorch's profiler saw no kernel: the model launches none, or another tool holds CUPTI"
            )
        times.add(labeller.signatures, times_us)
    return times
