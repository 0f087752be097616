"""KernelBench's own verdict, which is recorded beside kbench's so that scores can be compared."""

from typing import Any

import torch

from .._hosting.memory import duplicate
from .._hosting.worlds import World, Worlds
from .model import ModelInstance
from .seeds import seed_generators

TRIALS = 3


def passes_kernelbench(
    instance: ModelInstance, solution: Any, worlds: Worlds, sides: tuple[World, World]
) -> bool:
    """Both models as built, with no weights bound, and `allclose` at 1e-4, or 1e-2 for half types."""

    def results_of(side: int, inputs: dict[str, torch.Tensor]) -> list[Any]:
        worlds.enter(sides[side])
        if side not in models:
            models[side] = instance.place(instance.build((instance.source.Model, solution)[side]))
        return instance.leaves(
            models[side](*instance.arguments({name: duplicate(one) for name, one in inputs.items()}))
        )

    def agree(wanted: torch.Tensor, found: torch.Tensor) -> bool:
        tolerance = 1e-2 if wanted.is_floating_point() and wanted.itemsize <= 2 else 1e-4
        if wanted.itemsize == 1:
            wanted, found = wanted.float(), found.float()
        return wanted.shape == found.shape and torch.allclose(wanted, found, tolerance, tolerance)

    models: dict[int, torch.nn.Module] = {}
    for trial in range(TRIALS):
        worlds.enter(sides[0])
        seed_generators(instance.seed + 1 + trial, instance.device)
        inputs = instance.draw_inputs(0)  # the others have noise on constants
        wanted = results_of(0, inputs)
        try:
            found = results_of(1, inputs)
            if len(found) != len(wanted) or not all(map(agree, wanted, found)):
                return False
        except torch.OutOfMemoryError:
            raise
        except Exception:  # which KernelBench counts as wrong too
            return False
    return True
