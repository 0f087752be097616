"""The FLOPs and the bytes that one call of a reference cannot do without."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

from .._hosting.eager_mode import EagerMode
from .._hosting.holdings import Tensors
from .layouts import without_repeats

# Operators with much arithmetic, and no formula for it.
UNCOUNTED = ("rnn", "lstm", "gru", "fft", "linalg_", "cdist", "cholesky", "_trilinear", "grouped_mm",
             "_transformer", "_native_multi_head", "_weight_int", "_int_mm", "triangular_solve")  # fmt: skip
COUNTED_AS_ELEMENTWISE = ("linalg_vector_norm", "linalg_cross")
GATHERS = (
    "index",
    "index_select",
    "embedding",
    "gather",
    "take",
    "_embedding_bag",
    "_embedding_bag_forward_only",
)
# They write part of their first argument, from their last tensor.
SCATTERS = ("index_put_", "_index_put_impl_", "index_copy_", "index_add_", "scatter_", "scatter_add_")
SOFTMAXES = ("_softmax", "_safe_softmax")
# They read no element of their arguments.
CREATIONS = ("empty_like", "zeros_like", "ones_like", "full_like", "new_empty", "new_zeros", "new_ones",
             "new_full", "empty", "empty_strided", "new_empty_strided")  # fmt: skip
# A score under this has no weight after a softmax.
MASKED_SCORE = -1e4


@dataclass
class Gemm:
    flops: float
    results: int


def address_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def tensors_in(values: Any) -> list[torch.Tensor]:
    return [
        leaf
        for leaf in tree_leaves(values)
        if isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided
    ]


def share_seen(scores: torch.Tensor) -> float:
    if scores.is_meta:
        return 1
    scores = without_repeats(scores)
    seen = scores if scores.dtype == torch.bool else scores > MASKED_SCORE
    return int(torch.count_nonzero(seen)) / max(scores.numel(), 1)


def named_arguments(function: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """Those that an operator was given, by their names in its schema."""
    return {**dict(zip((one.name for one in function._schema.arguments), args, strict=False)), **kwargs}


def attention_flops(function: Any, args: Any, kwargs: Any) -> float:
    named = named_arguments(function, args, kwargs)
    query, key, value = (named[name] for name in ("query", "key", "value"))
    queries, keys = query.shape[-2], key.shape[-2]
    pairs = float(queries * keys)
    if named.get("is_causal"):  # query i sees the keys up to i
        square = min(queries, keys)
        pairs = square * (square + 1) / 2 + (queries - square) * keys
    if (mask := named.get("attn_bias", named.get("attn_mask"))) is not None:
        pairs = min(pairs, queries * keys * share_seen(mask))
    gemms_of_width = (
        (3, 2) if "backward" in function.__name__ else (1, 1)
    )  # the backward makes the scores again
    width = gemms_of_width[0] * query.shape[-1] + gemms_of_width[1] * value.shape[-1]
    return float(2 * math.prod(query.shape[:-2]) * pairs * width)


def gathered_bytes(name: str, args: Any, result: Any) -> float:
    """A row that is asked for twice need be read only once."""
    table, indices = args[0], tensors_in(args[1:2] if "embedding" in name else args[1:])
    if "embedding" in name:
        total = indices[0].numel() * table.shape[-1] * table.itemsize
    else:
        total = result.numel() * table.itemsize
    if name == "gather" or len(indices) != 1 or indices[0].dtype == torch.bool or table.is_meta:
        return float(total)
    return float(total * indices[0].unique().numel() / max(indices[0].numel(), 1))


def offsets_of_rows(name: str, args: Any, kwargs: Any) -> torch.Tensor | None:
    """Of a grouped GEMM that has a matrix of weights for each group of rows, as experts do."""
    is_by_rows = name == "_grouped_mm" and (args[0].dim(), args[1].dim()) == (2, 3)
    return (args[2] if len(args) > 2 else kwargs.get("offs")) if is_by_rows else None


def share_of_groups_used(offsets: torch.Tensor) -> float:
    return 1 if offsets.is_meta else len(set(offsets.tolist()) - {0}) / len(offsets)


class WorkCounter(EagerMode):
    def __init__(self, tensors: Tensors) -> None:
        super().__init__()
        self.names = {address_of(tensor): name for name, tensor in tensors.items()}
        self.touched: dict[str, float] = defaultdict(float)
        self.written: set[str] = set()
        self.gemms: list[Gemm] = []
        self.masked_scores: tuple[int, float] | None = None  # their count, and the share that is seen
        self.shares_seen: dict[int, float] = {}  # the same, of every softmax so far
        self.unfilled: dict[int, torch.Tensor] = {}
        self.uncounted: list[str] = []
        self.has_custom_kernel = False
        self.operators: set[str] = set()

    @property
    def has_convolution(self) -> bool:
        return any("conv" in name or "rnn" in name for name in self.operators)

    @property
    def flops(self) -> float:
        return sum(gemm.flops for gemm in self.gemms)

    def restart(self) -> None:
        """Forgets the counts, but not what has shown them to be unknown."""
        self.touched.clear()
        self.written.clear()
        self.gemms.clear()

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function._overloadpacket not in flop_registry and function.namespace == "aten":
            with self:
                decomposed = function.decompose(*args, **kwargs)
            if decomposed is not NotImplemented:
                return decomposed
        result = function(*args, **kwargs)
        name = function._overloadpacket.__name__
        self.operators.add(name.strip("_"))
        self.has_custom_kernel |= function.namespace not in ("aten", "prim", "prims", "profiler")
        if "empty" in name:
            self.unfilled[address_of(result)] = result
        if not function.is_view and name not in (*CREATIONS, "_unsafe_view"):
            self._count_bytes(function, name, args, kwargs, result)
            self._count_flops(function, name, args, kwargs, result)
        return result

    def _count_bytes(self, function: Any, name: str, args: Any, kwargs: Any, result: Any) -> None:
        given = {**dict(zip((one.name for one in function._schema.arguments), args, strict=False)), **kwargs}
        for place, parameter in enumerate(function._schema.arguments):
            is_written = parameter.alias_info is not None and parameter.alias_info.is_write
            for tensor in tensors_in(given.get(parameter.name)):
                # Only a kernel that PyTorch does not see can have filled what is read before it is written.
                if self.unfilled.pop(address_of(tensor), None) is not None and not is_written:
                    self.has_custom_kernel |= tensor.numel() > 0 and "norm" not in name
                if (own := self.names.get(address_of(tensor))) is None:
                    continue
                if is_written:
                    self.written.add(own)
                if place == 0 and name in GATHERS:
                    self.touched[own] += gathered_bytes(name, args, result)
                elif place == 1 and (offsets := offsets_of_rows(name, args, kwargs)) is not None:
                    self.touched[own] += tensor.nbytes * share_of_groups_used(offsets)
                elif place == 0 and name in SCATTERS:
                    self.touched[own] += tensors_in(args)[-1].numel() * tensor.itemsize
                else:
                    self.touched[own] += without_repeats(tensor).numel() * tensor.itemsize

    def _count_flops(self, function: Any, name: str, args: Any, kwargs: Any, result: Any) -> None:
        if name.startswith("_scaled_dot_product"):
            self.gemms.append(Gemm(attention_flops(function, args, kwargs), 0))
        elif offsets_of_rows(name, args, kwargs) is not None:
            self.gemms.append(Gemm(2 * args[0].numel() * args[1].shape[-1], 0))
        elif function._overloadpacket in flop_registry:
            flops = flop_registry[function._overloadpacket](*args, **kwargs, out_val=result)
            # The GEMM after a softmax skips what was masked, as the one before it does.
            if self.masked_scores and self.masked_scores[0] in (one.numel() for one in tensors_in(args)):
                flops *= self.masked_scores[1]
            elif torch._C._current_autograd_node() is not None:  # and so do those of their backward pass
                flops *= min(self.shares_seen.get(one.numel(), 1) for one in tensors_in((args, result)))
            self.masked_scores = None
            self.gemms.append(Gemm(flops, tensors_in(result)[0].numel()))
        elif name in ("mv", "dot", "addmv"):
            self.gemms.append(Gemm(2 * tensors_in(args)[-2].numel(), result.numel()))
        elif name in SOFTMAXES and self.gemms and self.gemms[-1].results == args[0].numel():
            self.masked_scores = (args[0].numel(), share_seen(args[0]))
            self.shares_seen[args[0].numel()] = self.masked_scores[1]
            self.gemms[-1] = Gemm(self.gemms[-1].flops * self.masked_scores[1], 0)
        elif any(part in name for part in UNCOUNTED) and name not in COUNTED_AS_ELEMENTWISE:
            self.uncounted.append(name)

    def finish(self, results: list[torch.Tensor]) -> None:
        self.has_custom_kernel |= any(address_of(result) in self.unfilled for result in results)
        self.unfilled.clear()
        for result in results:  # a view of an input stands for a copy of it
            if (own := self.names.get(address_of(result))) and own not in self.written:
                self.touched[own] += result.nbytes
