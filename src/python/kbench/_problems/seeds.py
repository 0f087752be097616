"""The generators that inputs and weights are drawn from. Other GPUs' generators are left alone."""

import contextlib
import random
import sys
from collections.abc import Iterator

import torch


def generators(device: torch.device) -> list[torch.Generator]:
    own = [torch.cuda.default_generators[device.index]] if device.type == "cuda" else []
    return [torch.default_generator, *own]


def seed_generators(seed: int, device: torch.device) -> None:
    for generator in generators(device):
        generator.manual_seed(seed)
    random.seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed % 2**32)


def random_state(device: torch.device) -> list[torch.Tensor]:
    return [generator.get_state() for generator in generators(device)]


@contextlib.contextmanager
def generators_restored(device: torch.device) -> Iterator[None]:
    numpy = sys.modules.get("numpy.random")
    torchs, pythons, numpys = random_state(device), random.getstate(), numpy and numpy.get_state()
    try:
        yield
    finally:
        for generator, state in zip(generators(device), torchs, strict=True):
            generator.set_state(state)
        random.setstate(pythons)
        if numpy:
            numpy.set_state(numpys)
