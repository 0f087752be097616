"""Ranks several ways to write a softmax. One is wrong on large inputs, and so has no rank."""

import kbench
import torch


def in_three_passes(x: torch.Tensor) -> torch.Tensor:
    exponentials = (x - x.amax(-1, keepdim=True)).exp()
    return exponentials / exponentials.sum(-1, keepdim=True)


def by_logarithm(x: torch.Tensor) -> torch.Tensor:
    return x.log_softmax(-1).exp_()


def without_maximum(x: torch.Tensor) -> torch.Tensor:
    exponentials = x.exp()
    return exponentials / exponentials.sum(-1, keepdim=True)


def softmax(x: torch.Tensor) -> torch.Tensor:
    return x.softmax(-1)


def make_inputs(width: int) -> torch.Tensor:
    return torch.randn(256, width, device="cuda" if torch.cuda.is_available() else "cpu")


candidates = {one.__name__: one for one in (in_three_passes, by_logarithm, without_maximum)}
result = kbench.sweep(candidates, softmax, make_inputs, width=[256, 1024])
print(result)
