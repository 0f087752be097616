"""A problem as the caller's own function and tensors."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .._hosting.holdings import Function, Tensors, find_tensors, is_plain
from .._hosting.matching import guessed_names, kinds_of, match_tensors
from .._hosting.switches import apply_precision
from .._job import Job
from .._library import SHORT_DTYPES, Json
from ..errors import UsageError
from .arguments import Arguments
from .constants import starting_value, with_noise, with_relative_noise
from .dependent_parameters import copies_among, norms_among
from .instance import CASTS, Instance
from .new_values import has_pattern, must_stay, rearranged
from .seeds import generators_restored


def choose_device(function: Function, arguments: list[torch.Tensor]) -> torch.device:
    held = find_tensors(function, torch.device("cuda")).values()
    gpus = {one.device for one in (*arguments, *held) if one.is_cuda}
    if len(gpus) > 1:
        raise UsageError(
            f"a call runs on one GPU, and its tensors are on {', '.join(sorted(map(str, gpus)))}"
        )
    if others := {one.device.type for one in arguments} - {"cpu", "cuda"}:
        raise UsageError(f"kbench runs on CUDA and the CPU, and a tensor is on {others.pop()}")
    if gpus:
        return gpus.pop()
    # With no tensor to go by, the host's clock would miss whatever it launches.
    has_cpu_tensors = arguments or find_tensors(function, torch.device("cpu"))
    is_on_gpu = not has_cpu_tensors and torch.cuda.is_available()
    return torch.device("cuda", torch.cuda.current_device()) if is_on_gpu else torch.device("cpu")


class LiveProblem:
    """What can be told of a job before the harness starts."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.function = job.functions[job.impls[0]] if job.reference is None else job.reference
        tensors = [leaf for leaf in tree_leaves(self._example_arguments()) if isinstance(leaf, torch.Tensor)]
        if not all(map(is_plain, tensors)):
            raise UsageError(
                "kbench takes dense tensors of PyTorch's own class, and no subclass or sparse one"
            )
        self.device = choose_device(self.function, tensors)
        dtypes = (str(one.dtype).removeprefix("torch.") for one in tensors[:4])
        names = (
            f"{SHORT_DTYPES.get(dtype, dtype)}[{'x'.join(map(str, one.shape))}]"
            for dtype, one in zip(dtypes, tensors, strict=False)
        )
        self.shape_name = " ".join(names) or "default"

    def made_inputs(self) -> list[Any]:
        assert self.job.options.inputs
        made = self.job.options.inputs()
        return list(made) if isinstance(made, list | tuple) else [made]

    def _example_arguments(self) -> list[Any]:
        if self.job.arguments or not self.job.options.inputs:
            return list(self.job.arguments)
        gpus = range(torch.cuda.device_count()) if torch.cuda.is_available() else ()
        with torch.random.fork_rng(gpus), generators_restored(torch.device("cpu")):
            return self.made_inputs()


class LiveInstance(Instance):
    def __init__(self, problem: Json, live: LiveProblem, settings: Json, device: torch.device) -> None:
        super().__init__(problem, settings, device)
        if self.precision in CASTS:
            raise UsageError(f"precision={self.precision} is for a problem file: pass tensors of that dtype")
        apply_precision(self.precision)
        self.live = live
        self.job = live.job
        self.function = live.function
        self.is_checked = problem["is_checked"]

    def stated(self, name: str) -> Any:
        value = getattr(self.job.options, name)
        return value(**self.job.dims) if callable(value) else value

    def has_structure(self, name: str) -> bool:
        return name in self._patterned

    def draw_inputs(self, number: int) -> Tensors:
        is_made = self.job.options.inputs and (number > 0 or not self.job.arguments)
        values = self.live.made_inputs() if is_made else self.job.arguments
        self._arguments = Arguments(self.function, values, lambda one: one.device == self.device)
        tensors = self._arguments.take_tensors()
        if "signature" not in vars(self):
            self._layouts = {name: (one.shape, one.dtype) for name, one in tensors.items()}
            self._patterned = {name for name, one in tensors.items() if self.is_checked and has_pattern(one)}
            self._staying = {name for name, one in tensors.items() if must_stay(one, name in self._patterned)}
        if self._layouts != {name: (one.shape, one.dtype) for name, one in tensors.items()}:
            raise UsageError("inputs must make tensors of the same shapes and dtypes on every call")
        if number == 0 or not self.is_checked:
            return tensors
        if not is_made:
            tensors = {name: rearranged(one, self.has_structure(name)) for name, one in tensors.items()}
        return self.without_constants(tensors, number)

    def is_drawn_anew(self, name: str) -> bool:
        return bool(self.job.options.inputs or name not in self._staying)

    def differentiable_inputs(self) -> list[str]:
        return self._arguments.requiring_grad

    def arguments(self, tensors: Mapping[str, torch.Tensor]) -> list[Any]:
        return self._arguments.filled(tensors)

    @cached_property
    def _noisy_parameters(self) -> Tensors:
        """Only where every function takes all its weights from the reference's, and derives none."""
        distinct = set(self.held)  # as ConstantNoise has it
        for function in self.job.functions.values():
            own = find_tensors(function, self.device)
            matched = match_tensors(own, self.held, {**kinds_of(function), **kinds_of(self.function)})
            if any(
                one.is_floating_point() and matched.get(name) not in self.signature.held_names
                for name, one in own.items()
            ):
                return {}
            distinct -= guessed_names(own, self.held, matched)
        parameters = {name: one for name, one in self.held.items() if isinstance(one, torch.nn.Parameter)}
        constants = {name: starting_value(one) for name, one in parameters.items()}
        varied = {name: one for name, one in parameters.items() if constants[name] is None}
        dependent = (copies_among(varied) | norms_among(varied)) & distinct
        return {name: with_relative_noise(varied[name], self.seed, name) for name in dependent} | {
            name: with_noise(self.held[name], value, self.seed, name if name in distinct else "")
            for name, value in constants.items()
            if value is not None
        }

    def held_values(self) -> Tensors:
        return {**self.held, **self._noisy_parameters} if self.is_checked else self.held
