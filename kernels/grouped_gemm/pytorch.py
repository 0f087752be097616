"""grouped_gemm as a PyTorch user would write it."""

import itertools

import torch
from torch import Tensor


def prepare(offsets: Tensor) -> tuple[Tensor, list[int]]:
    """Where each expert's rows end, and all the offsets on the host."""
    return offsets[1:].clone(), offsets.tolist()


def run(
    a: Tensor,
    b: Tensor,
    prepared: tuple[Tensor, list[int]],
    a_scales: Tensor | None = None,
    b_scales: Tensor | None = None,
) -> dict[str, Tensor]:
    ends, offsets = prepared
    if a.is_cuda and a.dtype == torch.bfloat16:
        return {"out": torch._grouped_mm(a, b.mT, ends)}
    _, n, k = b.shape
    products = []
    for expert, (first, end) in enumerate(itertools.pairwise(offsets)):
        if first == end:
            continue
        rows, weights = a[first:end], b[expert]
        # PyTorch has no grouped GEMM with these scales.
        if a_scales is not None and b_scales is not None:
            rows = rows.to(a_scales.dtype) * a_scales[first:end].repeat_interleave(128, 1)[:, :k]
            of_b = b_scales[expert].repeat_interleave(128, 0).repeat_interleave(128, 1)[:n, :k]
            weights = weights.to(of_b.dtype) * of_b
        products.append(rows @ weights.t())
    out = torch.cat(products)
    return {"out": out.bfloat16() if a.itemsize == 1 else out}
