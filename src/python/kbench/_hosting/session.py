"""Answers the harness's requests. Each public method of Session is one."""

import contextlib
import ctypes
import gc
import itertools
import json
import sys
from pathlib import Path
from typing import Any

import torch

from .._library import Json
from .._problems.definition import DefinitionInstance
from .._problems.gradients import Differentiation, gradient_oracle
from .._problems.instance import Amplitude, Instance
from .._problems.live import LiveInstance, LiveProblem
from .._problems.model import ModelInstance
from .._problems.new_values import give_both_signs
from .._problems.oracle import Oracle
from .._problems.public_rule import passes_kernelbench
from .._problems.seeds import generators_restored
from .._usage import noting_reads
from ..errors import Unsupported
from . import memory
from .artifacts import Artifact
from .compiler import Compiler
from .holdings import unchanged
from .implementations import (
    Row,
    artifact_binder,
    framework_binder,
    is_model_class,
    like_reference,
    require_support,
)
from .plans import Copy, Plan
from .switches import apply_precision
from .worlds import World, Worlds, require_own_kernels


def instantiate(problem: Json, dims: Json, settings: Json, device: torch.device) -> Instance:
    return (ModelInstance if problem["format"] == "model" else DefinitionInstance)(
        problem, dims, settings, device
    )


class Session:
    def __init__(self, live: LiveProblem | None = None) -> None:
        """`live` is for a run in the caller's own process."""
        self.live = live
        self.undo = contextlib.ExitStack()
        self.handles = itertools.count()
        self.problems: dict[str, tuple[Json, World]] = {}
        self.artifacts: dict[str, Artifact] = {}
        self.oracles: dict[str, Oracle] = {}
        self.amplitudes: dict[
            str, Amplitude
        ] = {}  # outlive the oracles, since a shape is described only once
        self.plans: dict[int, Plan] = {}
        self.launches: dict[int, tuple[Plan, Copy]] = {}
        self.pool: Any = None

    def start(self, stream: int, settings: Json) -> None:
        """`stream` is the harness's, and 0 on the CPU."""
        self.settings = settings
        self.stream = stream
        self.device = torch.device("cuda", torch.cuda.current_device()) if stream else torch.device("cpu")
        self.undo.enter_context(torch.no_grad())
        self.undo.enter_context(generators_restored(self.device))
        if stream:
            torch.cuda.synchronize()
            # The caller's own stream would not wait until its tensors are restored.
            self.undo.callback(self._is_device_well)
            self.undo.enter_context(torch.cuda.stream(torch.cuda.ExternalStream(stream)))
            torch.ones(1, device=self.device)  # what a first kernel costs is paid before --watch waits
        self.worlds = Worlds(self.device)
        self.undo.callback(self.worlds.enter, self.worlds.outside)
        self.undo.callback(self.end_row)

    def close(self) -> None:
        try:
            self.undo.close()
        except RuntimeError:
            # Nothing can be restored on a GPU that has faulted, and the row says why.
            if self.device.type == "cpu" or self._is_device_well():
                raise

    def _is_device_well(self) -> bool:
        """Waits for it."""
        try:
            torch.cuda.synchronize(self.device)
        except RuntimeError:
            return False
        return True

    def add_problem(self, problem: Json) -> None:
        self.problems[problem["name"]] = (problem, self.worlds.create())

    def _oracle(self, name: str, dims: Json) -> Oracle:
        """Enters the problem's world."""
        problem, world = self.problems[name]
        self.worlds.enter(world)
        key = json.dumps([name, dims])
        if key not in self.oracles:
            self.oracles[key] = self._new_oracle(problem, dims)
            self.oracles[key].instance.amplitude = self.amplitudes.get(key, Amplitude())
        return self.oracles[key]

    def _new_oracle(self, problem: Json, dims: Json) -> Oracle:
        own_dims, differentiation = Differentiation.split_from(dims)
        if differentiation:
            return gradient_oracle(self._oracle(problem["name"], own_dims).instance, differentiation)
        if self.live:
            return Oracle(LiveInstance(problem, self.live, self.settings, self.device))
        with noting_reads(Path(problem["path"]).parent):
            return Oracle(instantiate(problem, dims, self.settings, self.device))

    def describe(self, problem: str, dims: Json) -> Json:
        oracle = self._oracle(problem, dims)
        description = oracle.instance.describe()
        if description["is_checked"]:
            oracle.prove_tolerance()
            self.amplitudes[json.dumps([problem, dims])] = oracle.instance.amplitude
        memory.release_cached(self.device)
        return description

    def draw(self, problem: str, call: Json, number: int) -> None:
        instance = self._oracle(problem, call["dims"]).instance
        tensors = memory.wrap_all(call, "result", self.device)
        for name, values in instance.draw(number).items():
            if name in tensors:
                tensors[name].copy_(values)
        values = None
        if sum(tensor.nbytes for tensor in tensors.values()) > 1 << 30:
            memory.release_cached(self.device)

    def sign_patterned_inputs(self, problem: str, call: Json) -> None:
        instance = self._oracle(problem, call["dims"]).instance
        stated_range = instance.stated("input_range")
        if stated_range and stated_range[0] > -stated_range[1]:
            return
        for name, tensor in memory.wrap_all(call, "result", self.device).items():
            if instance.has_structure(name):
                give_both_signs(tensor)

    def oracle(self, problem: str, call: Json) -> Json:
        given, expected = (memory.wrap_all(call, part, self.device) for part in ("given", "result"))
        slack = {
            one["name"]: memory.wrap({**one, "data": one["slack"], "dtype": "float32"}, self.device)
            for one in call["tensors"]
            if one["slack"]
        }
        report = self._oracle(problem, call["dims"]).run(given, expected, slack)
        memory.release_cached(self.device)
        return report

    def compare(self, problem: str, call: Json) -> None:
        """Its tensors are in host memory."""
        self._oracle(problem, call["dims"]).judge_indices(
            memory.wrap_all(call, "result", torch.device("cpu"))
        )

    def _row(self, spec: Json, call: Json) -> Row:
        instance = self._oracle(spec["problem"], call["dims"]).instance if "problem" in spec else None
        roles = {tensor["name"]: tensor["role"] for tensor in call["tensors"]}
        own_dims, _ = Differentiation.split_from(call["dims"])
        return Row(own_dims, roles, call["precision"], self.settings, instance, self.device, call["l2_bytes"])

    @staticmethod
    def _precision(spec: Json, row: Row) -> str:
        """Of a built-in family. A problem's is in its world."""
        return "" if "problem" in spec else "tf32" if row.dims.get("dtype") == "tf32" else row.precision

    def _new_world(self, spec: Json, row: Row, shares_imports: bool = False) -> World:
        world = self.worlds.create(
            self.problems[spec["problem"]][1] if "problem" in spec else None, shares_imports
        )
        apply_precision(self._precision(spec, row))
        return world

    def _load(self, spec: Json, row: Row) -> Artifact:
        """Enters its world."""
        key = json.dumps(
            [spec.get(part) for part in ("path", "module", "function", "defines")]
            + [self._precision(spec, row)]
        )
        if key not in self.artifacts:
            self.artifacts[key] = Artifact(spec, self._new_world(spec, row))
        artifact = self.artifacts[key]
        self.worlds.enter(artifact.world)
        forward = row.instance and row.instance.forward
        artifact.load(forward.changed_sizes if isinstance(forward, ModelInstance) else {})
        if row.instance:
            # --precision overrules the top of this file, as it does the reference's.
            apply_precision(row.instance.precision)
        return artifact

    def supports(self, spec: Json, call: Json) -> None:
        """The harness asks this of every side before it draws the weights."""
        if spec["form"] in ("framework", "live"):
            return
        row = self._row(spec, call)
        artifact = self._load(spec, row)
        require_support(artifact.code, row)
        solution = getattr(artifact.code, spec.get("function", ""), None)
        forward = row.instance and row.instance.forward
        if isinstance(forward, ModelInstance) and is_model_class(solution):
            with artifact.loading():
                has_changed = forward.noise.changes_for(solution)
            if has_changed:
                self.worlds.enter(self.problems[spec["problem"]][1])
                forward.renew_weights()
                self.worlds.enter(artifact.world)
            with artifact.loading():
                forward.spare_copies_for(solution)

    def plan(self, spec: Json, call: Json) -> Json:
        row, compiler = self._row(spec, call), None
        if spec["form"] == "framework":
            compiler = Compiler(self.settings.get("compile_mode", "")) if spec["compiles"] else None
            world = self._new_world(spec, row, shares_imports=True)
            binder = framework_binder(spec, row, compiler or unchanged)
        elif self.live and row.instance:
            world = self._new_world(spec, row)
            binder = like_reference(self.live.job.functions[spec["name"]], row.instance, row)
            self.undo.enter_context(memory.values_restored(binder.held.unmatched().values()))
        else:
            artifact = self._load(spec, row)
            world = artifact.world
            with artifact.loading():
                binder = artifact_binder(spec, artifact.code, row)
            require_own_kernels(artifact.kernels_before)
        if self.pool is None and self.device.type == "cuda":
            self.pool = self._new_pool()
        handle = next(self.handles)
        self.plans[handle] = Plan(
            binder, world, self.pool, compiler, row.instance.signature.unordered if row.instance else None
        )
        details = {"torch": torch.__version__}
        is_baseline = spec["form"] == "framework" or (self.live and spec["name"] not in self.live.job.impls)
        if binder.may_record_backward and not is_baseline:
            details["gradients"] = "not checked"  # which has the harness try
        return {"handle": handle, "details": details}

    @staticmethod
    def _new_pool() -> Any:
        try:
            return torch.cuda.MemPool()
        except RuntimeError as error:
            raise Unsupported(f"PyTorch gives no memory pool: {error}") from None

    def enter(self, plan: int) -> None:
        self.worlds.enter(self.plans[plan].world)

    def bind(self, plan: int, call: Json) -> int:
        handle = next(self.handles)
        roles = {tensor["name"]: tensor["role"] for tensor in call["tensors"]}
        self.plans[plan].copies[handle] = Copy(memory.wrap_all(call, "given", self.device), roles)
        self.launches[handle] = (self.plans[plan], self.plans[plan].copies[handle])
        return handle

    def unbind(self, launch: int) -> None:
        plan, _ = self.launches.pop(launch)
        del plan.copies[launch]

    def launch(self, handle: int) -> None:
        plan, copy = self.launches[handle]
        if plan.world is not self.worlds.current:
            self.worlds.enter(plan.world)
        plan.launch(copy)

    def report(self, plan: int) -> Json:
        return self.plans[plan].report()

    def public_verdict(self, spec: Json, dims: Json) -> bool | None:
        """By the rule of the problem's own format, where that is not kbench's."""
        instance = self._oracle(spec["problem"], dims).instance
        loaded = (one for one in self.artifacts.values() if one.spec == spec and one.code)
        artifact = next(loaded, None)
        solution = getattr(artifact and artifact.code, spec.get("function", ""), None)
        if not (artifact and isinstance(instance, ModelInstance) and isinstance(solution, type)):
            return None
        self.plans.clear()
        worlds = (self.problems[spec["problem"]][1], artifact.world)
        return passes_kernelbench(instance, solution, self.worlds, worlds)

    def list_allocations(self, plan: int) -> list[Json]:
        return self.plans[plan].list_allocations()

    def call_with_allocations(self, plan: int, addresses: list[int]) -> bool:
        allocations = self.plans[plan].allocations
        assert allocations
        return allocations.call_with(addresses)

    def mark(self, plan: int) -> int:
        return self.plans[plan].mark()

    def expect(self, plan: int, mark: int) -> None:
        self.plans[plan].expect(mark)

    def poison(self, byte: int) -> None:
        for plan in self.plans.values():
            plan.forget()
        memory.poison_free_memory(byte, self.device, self.stream if self.live else None)

    def poison_next_allocations(self, plan: int) -> None:
        self.plans[plan].poisons_next_call = True

    def collect(self, plan: int) -> None:
        self.plans[plan].collect()

    def end_row(self) -> None:
        if self.pool is not None and not self._is_device_well():
            # After a CUDA fault, a pool's destructor would abort the process.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.pool))
        self.worlds.enter(self.worlds.outside)
        self.plans.clear()
        for oracle in self.oracles.values():
            oracle.instance.close()
        self.oracles.clear()
        # A caller's compiled functions are its own, and so is the cost of walking its objects.
        if not self.live:
            if "torch._dynamo" in sys.modules:
                torch.compiler.reset()
            gc.collect()
        self.pool = None
        memory.release_cached(self.device)
        memory.perturb_new_allocations(None)
