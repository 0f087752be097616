"""A problem as Model, get_inputs and get_init_inputs."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from .modules import Tensors, tensors_of, with_tensors
from .problem import CASTS, Instance, Json, Reference
from .sources import run_module


class TensorName(str):
    """Stands for a tensor among a problem's arguments, which may be strings too."""


class ModelInstance(Instance):
    def __init__(self, problem: Json, dims: Json, settings: Json, device: torch.device) -> None:
        super().__init__(problem, dims, settings, device)
        self.changed_sizes = {name: size for name, size in dims.items() if size != problem["dims"][name]}
        self.source = run_module(problem["text"], problem["path"], self.changed_sizes)
        self.model = self.construct(self.source.Model)
        self._template: list[Any] = []  # the arguments, with a name in place of each tensor
        self._structure: Any = None
        self.draw_inputs(0)

    def _cast(self, tensor: torch.Tensor) -> torch.Tensor:
        dtype = CASTS.get(self.precision) if tensor.is_floating_point() else None
        return tensor.to(self.device, dtype)

    def construct(self, model_class: Any) -> torch.nn.Module:
        """Under the same seed for every class, so that what one derives from its parameters agrees too."""
        with self.device:
            torch.manual_seed(self.settings.get("seed", 0))
            arguments: Any = getattr(self.source, "get_init_inputs", list)()
            model = model_class(*arguments)
        return model.to(self.device, CASTS.get(self.precision)).requires_grad_(False)

    def draw_inputs(self, seed: int) -> Tensors:
        with self.device:
            torch.manual_seed(seed)
            arguments = list(self.source.get_inputs())
        parameters = inspect.signature(self.model.forward).parameters.values()
        names = [one.name for one in parameters if one.kind != one.VAR_POSITIONAL]
        tensors: Tensors = {}
        self._template, self._structure = [], tree_flatten(arguments)[1]
        for place, argument in enumerate(arguments):
            stem = names[place] if place < len(names) else f"input{place}"
            leaves = tree_flatten(argument)[0]
            for index, leaf in enumerate(leaves):
                name = TensorName(stem if len(leaves) == 1 else f"{stem}{index}")
                if isinstance(leaf, torch.Tensor):
                    tensors[str(name)] = self._cast(leaf)
                self._template.append(name if isinstance(leaf, torch.Tensor) else leaf)
        return tensors

    def arguments(self, tensors: Mapping[str, torch.Tensor]) -> list[Any]:
        leaves = [tensors[item] if isinstance(item, TensorName) else item for item in self._template]
        return list(tree_unflatten(leaves, self._structure))

    def _taken(self) -> set[str]:
        return {item for item in self._template if isinstance(item, TensorName)}

    def weight_name(self, name: str) -> str:
        return f"model.{name}" if name in self._taken() else name

    def weights(self) -> Tensors:
        return {
            self.weight_name(name): one for name, one in tensors_of(self.model).items() if one.numel() > 0
        }

    def own_weights(self, tensors: Mapping[str, torch.Tensor]) -> Tensors:
        """Those of `tensors` that are the model's, under its names."""
        names = ((name, self.weight_name(name)) for name in tensors_of(self.model))
        return {name: tensors[declared] for name, declared in names if declared in tensors}

    def reference(self, tensors: Mapping[str, torch.Tensor], widened: bool = False) -> Reference:
        own = tensors_of(self.model)
        given = {id(own[name]): tensor for name, tensor in self.own_weights(tensors).items()}

        def replace(tensor: torch.Tensor) -> torch.Tensor:
            if id(tensor) in given:
                return given[id(tensor)]
            return tensor.double() if widened and tensor.is_floating_point() else tensor.clone()

        model: Reference = with_tensors(self.model, replace)
        return model

    def name_outputs(self, count: int) -> list[str]:
        stem = (
            "result" if any(name.startswith("out") for name in (*self._taken(), *self.weights())) else "out"
        )
        return [stem] if count == 1 else [f"{stem}{index}" for index in range(count)]
