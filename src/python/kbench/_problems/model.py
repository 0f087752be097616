"""A problem as Model, get_inputs and get_init_inputs."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch

from .._hosting.holdings import Tensors, find_tensors, parts_of
from .._hosting.matching import guessed_names, kinds_of, match_tensors
from .._hosting.memory import same_bits
from .._hosting.switches import apply_precision
from .._library import Json
from .._sources import forget_module, run_module
from .._usage import importing
from ..errors import Unsupported
from .arguments import Arguments
from .constants import ConstantNoise, with_relative_noise
from .dependent_parameters import copies_among
from .instance import CASTS, Instance
from .layouts import overlaps
from .new_values import has_pattern, rearranged
from .seeds import generators_restored, random_state, seed_generators


def plain_tensors(model: torch.nn.Module) -> list[torch.Tensor]:
    """Those of its attributes, and in their lists and dictionaries, that Module.to leaves where they are."""
    values = [value for module in model.modules() for value in vars(module).values()]
    inner = [
        part for value in values if isinstance(value, list | tuple | dict) for _, part in parts_of(value)
    ]
    return [one for one in values + inner if isinstance(one, torch.Tensor) and one.dim() > 0]


def moved(tensor: torch.Tensor, device: torch.device, cast: torch.dtype | None = None) -> torch.Tensor:
    """Tensor.to would close the gaps of a slice."""
    dtype = cast if cast and tensor.is_floating_point() else tensor.dtype
    if (tensor.device, tensor.dtype) == (device, dtype) or tensor.numel() == 0:
        return tensor.to(device, dtype)
    whole = tensor.as_strided((tensor.untyped_storage().nbytes() // tensor.itemsize,), (1,), 0)
    return whole.to(device, dtype).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def moved_model(
    model: torch.nn.Module, device: torch.device, cast: torch.dtype | None = None
) -> torch.nn.Module:
    model = model.to(device, cast).requires_grad_(False)
    for tensor in plain_tensors(model) if device.type != "meta" else ():
        tensor.data = moved(tensor.data, device, cast)
    return model


class ModelInstance(Instance):
    def __init__(self, problem: Json, dims: Json, settings: Json, device: torch.device) -> None:
        super().__init__(problem, settings, device)
        self.changed_sizes = {name: size for name, size in dims.items() if size != problem["dims"][name]}
        with importing():
            self.source = run_module(problem["text"], problem["path"], self.changed_sizes)
        apply_precision(self.precision)
        self.random_states: dict[Any, list[torch.Tensor]] = {}  # after each class was built
        self.noise = ConstantNoise(self.seed, self.build)
        reference = self.noise.reference(self.source.Model)
        copies = copies_among(dict(reference.named_parameters()))
        self.function = self.place(reference)
        self.noisy_copies = {name: with_relative_noise(self.held[name], self.seed, name) for name in copies}

    def close(self) -> None:
        forget_module(self.source)

    def stated(self, name: str) -> Any:
        return vars(self.source).get(name)

    def build(self, model_class: Any) -> torch.nn.Module:
        """On the CPU under one seed, as KernelBench does, so that equal layers of two models start equal."""
        seed_generators(self.seed, self.device)
        arguments: Any = getattr(self.source, "get_init_inputs", list)()
        seed_generators(self.seed, self.device)
        model: torch.nn.Module = model_class(*arguments)
        self.random_states[model_class] = random_state(self.device)
        return model

    def drew_like_reference(self, model_class: Any) -> bool:
        """Whether building it took as many random numbers."""
        own, reference = self.random_states.get(model_class), self.random_states[self.source.Model]
        return own is not None and all(map(torch.equal, own, reference))

    def moved(self, tensor: torch.Tensor) -> torch.Tensor:
        return moved(tensor, self.device, CASTS.get(self.precision))

    def place(self, model: torch.nn.Module) -> torch.nn.Module:
        if any(map(torch.nn.parameter.is_lazy, (*model.parameters(), *model.buffers()))):
            raise Unsupported("a lazy layer has no weights to match until it runs: give the layer its sizes")
        return moved_model(model, self.device, CASTS.get(self.precision))

    def construct(self, model_class: Any) -> torch.nn.Module:
        return self.place(self.noise.solution(model_class))

    def renew_weights(self) -> None:
        """After the noise on its constants has changed."""
        renewed = find_tensors(self.place(self.noise.reference(self.source.Model)), self.device)
        for name, held in self.held.items():
            if name in renewed and not overlaps(held):
                held.copy_(renewed[name])

    def spare_copies_for(self, solution_class: Any) -> None:
        """A copy gets its noise after the build, so a weight that was derived from it would not follow."""
        if not self.noisy_copies:
            return
        solution = self.construct(solution_class)
        own = find_tensors(solution, self.device)
        matched = match_tensors(own, self.held, {**kinds_of(solution), **kinds_of(self.function)})

        def is_derived(name: str) -> bool:
            theirs = self.held.get(matched.get(name, name))
            if theirs is None or (theirs.shape, theirs.dtype) != (own[name].shape, own[name].dtype):
                return True
            return self.drew_like_reference(solution_class) and not same_bits(own[name], theirs)

        if any(one.is_floating_point() and is_derived(name) for name, one in own.items()):
            self.noisy_copies.clear()
        for name in guessed_names(own, self.held, matched):
            self.noisy_copies.pop(name, None)

    def held_values(self) -> Tensors:
        return self.held | self.noisy_copies

    def _new_arguments(self) -> Arguments:
        with self.device:
            return Arguments(self.function, list(self.source.get_inputs()), lambda _: True)

    def _usual_arguments(self) -> Arguments:
        """Those whose sizes and numbers every draw has."""
        with generators_restored(self.device):
            self.seed_draw(0)
            return self._new_arguments()

    @cached_property
    def _usual(self) -> tuple[list[Any], set[str]]:
        """Their outline, and the tensors that have a pattern."""
        arguments = self._usual_arguments()
        return arguments.outline(), {name for name, one in arguments.tensors.items() if has_pattern(one)}

    def has_structure(self, name: str) -> bool:
        return name in self._usual[1]

    def draw_inputs(self, number: int) -> Tensors:
        outline, _ = self._usual
        self._arguments = self._new_arguments()
        # A timed call is recorded once, so only its tensors' values can change.
        is_usual = self._arguments.outline() == outline
        if not is_usual:
            self._arguments = self._usual_arguments()
        tensors = {name: self.moved(tensor) for name, tensor in self._arguments.take_tensors().items()}
        if not is_usual:
            tensors = {name: rearranged(one, self.has_structure(name)) for name, one in tensors.items()}
        return self.without_constants(tensors, number)

    def differentiable_inputs(self) -> list[str]:
        return self._arguments.requiring_grad

    def arguments(self, tensors: Mapping[str, torch.Tensor]) -> list[Any]:
        return self._arguments.filled(tensors)
