"""Joins a model's operations, their times and their floors into a Trace."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from .. import _library
from .._hosting.switches import Tf32
from .._library import Json
from ..errors import UsageError
from .dataflow import record
from .families import family_shape
from .grouping import Group, group
from .program import Program
from .results import Cost, Entry, Module, Trace
from .running import ModuleCall, Subject
from .saving import Source, save
from .timing import Kernel, time_operations


@dataclass
class Repeats:
    """The groups that run one program."""

    program: Program
    groups: list[Group] = field(default_factory=list)
    floor_us: float | None = None  # of one call
    bound: str | None = None


@dataclass
class Visit:
    """One call of an entry."""

    call: ModuleCall
    us: float
    floor_us: float | None


def find_repeats(groups: list[Group]) -> list[Repeats]:
    repeats: dict[Any, Repeats] = {}
    for one in groups:
        program = Program(one)
        repeats.setdefault(program.key(), Repeats(program)).groups.append(one)
    return list(repeats.values())


def work_of(program: Program) -> Json:
    """As a problem of two tensors. The narrowest float that it reads chooses the unit for its FLOPs."""
    dtypes = [getattr(torch, one.value.layout.dtype) for one in program.inputs]
    dtype = "float8_e4m3fn" if any(one.itemsize == 1 and one != torch.bool for one in dtypes) else "bfloat16"
    sizes = {"input": program.read_bytes(), "output": program.written_bytes()}
    itemsize = getattr(torch, dtype).itemsize
    tensors = [
        {
            "name": role,
            "role": role,
            "dtype": dtype,
            "extents": [max(int(size) // itemsize, 1)],
            "has_open_elements": False,
        }
        for role, size in sizes.items()
    ]
    flops = sum(one.flops for one in program.operations)
    return {"tensors": tensors, "flops": flops, "is_work_known": True, "is_checked": False}


def measure_floors(repeats: list[Repeats], device: torch.device) -> str:
    """Returns the device's name."""
    known = [
        one
        for one in repeats
        if all(step.is_work_known and step.is_on_device for step in one.program.operations)
    ]
    request = {
        "ordinal": device.index if device.type == "cuda" else -1,
        "problems": [work_of(one.program) for one in known],
    }
    answer = _library.call("floors", request)
    for one, floor in zip(known, answer["floors"], strict=True):
        if floor:
            one.floor_us, one.bound = floor["us"], floor["bound"]
    return str(answer["device"])


def identifier(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text).strip("_").lower()


def entry_of(repeats: Repeats, device: torch.device) -> Source:
    program, call = repeats.program, repeats.groups[0].call
    names = [one.name.strip("_") for one in program.operations]
    shape = family_shape(program, device.type == "cuda" and Tf32.current().matmul)
    main = [name for name in dict.fromkeys(names) if name not in ("to", "type_as")] or names
    words = [call.short_name, *([shape.kernel] if shape else main[:2])]
    entry = Entry(
        name=identifier("_".join(dict.fromkeys(words))),
        operations=names,
        inputs=[one.value.layout for one in program.inputs],
        outputs=[one.layout for one in (*program.outputs, *program.updated)],
        bound=repeats.bound,
        kernel=shape.kernel if shape else None,
        dims=shape.dims if shape else None,
        why_not_saved=program.obstacle or None,
    )
    return Source(entry, program, shape)


def own_kernel_entries(kernels: list[Kernel]) -> Iterable[tuple[Entry, list[Visit]]]:
    visits = defaultdict(list)
    for kernel in kernels:
        visits[kernel.name].append(Visit(kernel.call, kernel.us, None))
    for name, own in visits.items():
        why = "no operator of PyTorch's launches it"
        yield Entry(name=identifier(name)[:40], operations=[name], inputs=[], why_not_saved=why), own


def add_up(cost: Cost, visits: list[Visit], model_us: float) -> None:
    cost.total_us = sum(one.us for one in visits)
    cost.share = cost.total_us / model_us
    if all(one.floor_us is None for one in visits):
        return
    # What has no floor is taken to be at it. So is what beats it, by finding its inputs in the cache.
    floors = [one.us if one.floor_us is None else one.floor_us for one in visits]
    saved_us = sum(max(one.us - floor, 0) for one, floor in zip(visits, floors, strict=True))
    cost.floor_us = sum(floors)
    cost.model_speedup_at_floor = model_us / (model_us - saved_us)


def modules_of(calls: list[ModuleCall], visits: list[Visit], model_us: float) -> list[Module]:
    modules: dict[str, Module] = {}
    for call in calls:
        modules.setdefault(call.path, Module(name=call.path, kind=call.kind, inputs=call.inputs)).calls += 1
    inside = defaultdict(list)
    for visit in visits:
        for path in {one.path for one in visit.call.lineage()}:
            inside[path].append(visit)
    for path, module in modules.items():
        add_up(module, inside[path], model_us)
    return sorted(
        (one for one in modules.values() if one.name and one.total_us > 0), key=lambda one: -one.total_us
    )


def make_names_unique(entries: list[Entry]) -> None:
    taken: set[str] = set()
    for entry in entries:
        numbered = (f"{entry.name}_{number}" for number in range(2, len(entries) + 2))
        entry.name = next(name for name in (entry.name, *numbered) if name not in taken)
        taken.add(entry.name)


def trace_model(subject: Subject) -> Trace:
    recorder = record(subject)
    repeats = find_repeats(group(recorder.operations))
    # First, since the profiler slows later launches.
    device_name = measure_floors(repeats, subject.device)
    times = time_operations(subject)
    sources, timed = [], list(own_kernel_entries(times.own_kernels))
    for one in repeats:
        visits = [
            Visit(
                own.call,
                sum(times.of(step.signature) for step in own.operations),
                one.floor_us,
            )
            for own in one.groups
        ]
        if any(visit.us for visit in visits):
            sources.append(entry_of(one, subject.device))
            timed.append((sources[-1].entry, visits))
    every_visit = [visit for _, visits in timed for visit in visits]
    model_us = sum(visit.us for visit in every_visit)
    if not model_us:
        raise UsageError(f"the model runs no operation on {subject.device}")
    for entry, visits in timed:
        entry.calls = len(visits)
        entry.modules = list(dict.fromkeys(visit.call.path or visit.call.kind for visit in visits))
        add_up(entry, visits, model_us)
    entries = sorted((entry for entry, _ in timed), key=lambda one: -one.total_us)
    make_names_unique(entries)
    sources.sort(key=lambda one: -one.entry.total_us)
    return Trace(
        device_name,
        model_us,
        entries,
        modules_of(recorder.calls, every_visit, model_us),
        partial(save, subject, sources),
    )
