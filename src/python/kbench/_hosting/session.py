"""Answers the harness's requests. Each public method of Session is one."""

import gc
import itertools
import json
from typing import Any

import torch

from . import memory
from .definition_problem import DefinitionInstance
from .implementations import Row, make_binder, require_support
from .model_problem import ModelInstance
from .oracle import run_oracle
from .plans import Copy, Plan
from .problem import Instance, Json


def instantiate(problem: Json, dims: Json, settings: Json, device: torch.device) -> Instance:
    return (ModelInstance if problem["format"] == "model" else DefinitionInstance)(
        problem, dims, settings, device
    )


class Session:
    def __init__(self, stream: int, settings: Json) -> None:
        """`stream` is the harness's, and 0 on the CPU."""
        torch.set_grad_enabled(False)
        self.settings = settings
        self.device = torch.device("cuda", torch.cuda.current_device()) if stream else torch.device("cpu")
        if stream:
            torch.cuda.set_stream(torch.cuda.ExternalStream(stream))
        self.handles = itertools.count()
        self.plans: dict[int, Plan] = {}
        self.launches: dict[int, tuple[Plan, Copy]] = {}
        self.instances: dict[str, Instance] = {}
        self.pool: Any = None

    def _instance(self, problem: Json, dims: Json) -> Instance:
        key = json.dumps([problem["path"], dims])
        if key not in self.instances:
            self.instances[key] = instantiate(problem, dims, self.settings, self.device)
        return self.instances[key]

    def _row(self, spec: Json, call: Json) -> Row:
        instance = self._instance(spec["problem"], call["dims"]) if "problem" in spec else None
        roles = {tensor["name"]: tensor["role"] for tensor in call["tensors"]}
        return Row(call["dims"], roles, call["precision"], self.settings, instance)

    def describe(self, problem: Json, dims: Json) -> Json:
        description = self._instance(problem, dims).describe()
        memory.release_cached(self.device)
        return description

    def draw(self, problem: Json, call: Json) -> None:
        instance = self._instance(problem, call["dims"])
        tensors = memory.wrap_all(call, "result", self.device)
        for name, values in {**instance.weights(), **instance.draw_inputs(call["seed"])}.items():
            if name in tensors:
                tensors[name].copy_(values)
        values = None
        if sum(tensor.nbytes for tensor in tensors.values()) > 1 << 30:
            memory.release_cached(self.device)

    def oracle(self, problem: Json, call: Json) -> Json:
        given, expected = (memory.wrap_all(call, part, self.device) for part in ("given", "result"))
        slack = {
            one["name"]: memory.wrap({**one, "data": one["slack"], "dtype": "float32"}, self.device)
            for one in call["tensors"]
            if one["slack"]
        }
        report = run_oracle(self._instance(problem, call["dims"]), given, expected, slack)
        memory.release_cached(self.device)
        return report

    def supports(self, spec: Json, call: Json) -> None:
        require_support(spec, self._row(spec, call))

    def plan(self, spec: Json, call: Json) -> Json:
        if self.pool is None and self.device.type == "cuda":
            self.pool = torch.cuda.MemPool()
        handle = next(self.handles)
        self.plans[handle] = Plan(make_binder(spec, self._row(spec, call)), self.pool)
        return {"handle": handle, "details": {"torch": torch.__version__}}

    def bind(self, plan: int, call: Json) -> int:
        handle = next(self.handles)
        written = [one["name"] for one in call["tensors"] if one["role"] in ("output", "state")]
        self.plans[plan].bind(handle, memory.wrap_all(call, "given", self.device), written)
        self.launches[handle] = (self.plans[plan], self.plans[plan].copies[handle])
        return handle

    def unbind(self, launch: int) -> None:
        plan, _ = self.launches.pop(launch)
        del plan.copies[launch]

    def launch(self, handle: int) -> None:
        plan, copy = self.launches[handle]
        plan.launch(copy)

    def mark(self, plan: int) -> int:
        return self.plans[plan].mark()

    def expect(self, plan: int, mark: int) -> None:
        self.plans[plan].expect(mark)

    def poison(self, byte: int) -> None:
        for plan in self.plans.values():
            plan.forget()
        memory.poison_free_memory(byte, self.device)

    def collect(self, plan: int) -> None:
        self.plans[plan].collect()

    def end_row(self) -> None:
        self.plans.clear()
        self.instances.clear()
        torch.compiler.reset()
        gc.collect()
        self.pool = None
        memory.release_cached(self.device)
        memory.perturb_new_allocations(None)
