"""Results of `topk(sorted=False)`, which may come in any order, as a router's experts and weights do."""

from dataclasses import dataclass

import torch

from .._hosting.holdings import Tensors


@dataclass
class Unordered:
    indices: str
    dim: int
    companions: list[str]  # the outputs that have a value for each index

    def sorted_companions(self, results: Tensors) -> Tensors:
        order = results[self.indices].argsort(self.dim)
        return {name: results[name].gather(self.dim, order) for name in self.companions}

    def sort_in_place(self, results: Tensors) -> None:
        for name, values in self.sorted_companions(results).items():
            results[name].copy_(values)
        results[self.indices].copy_(torch.sort(results[self.indices], self.dim).values)
