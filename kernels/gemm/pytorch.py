"""gemm as a PyTorch user would write it."""

import torch
from torch import Tensor


def prepare(a: Tensor, a_scales: Tensor | None = None) -> Tensor:
    """The scale of an FP8 operand, or its block scales with M innermost."""
    return torch.ones((), device=a.device) if a_scales is None else a_scales.t().contiguous().t()


def multiply_blocks(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor) -> Tensor:
    (m, k), n = a.shape, b.shape[0]
    is_hopper = a.is_cuda and torch.cuda.get_device_capability() == (9, 0)
    if is_hopper and m % 4 == n % 16 == k % 512 == 0:
        return torch._scaled_mm(a, b.t(), a_scales, b_scales.t(), out_dtype=torch.bfloat16)
    of_a = a_scales.repeat_interleave(128, 1)[:, :k]
    of_b = b_scales.repeat_interleave(128, 0).repeat_interleave(128, 1)[:n, :k]
    product = (a.to(of_a.dtype) * of_a) @ (b.to(of_b.dtype) * of_b).t()
    return product.bfloat16() if a.itemsize == 1 else product


def multiply_bytes(a: Tensor, b: Tensor, bias: Tensor | None, one: Tensor) -> Tensor:
    if a.dim() == 3:
        return torch.stack([multiply_bytes(left, right, bias, one) for left, right in zip(a, b, strict=True)])
    if a.dtype == torch.int8:
        return torch._int_mm(a, b)
    if a.is_cuda:
        return torch._scaled_mm(
            a.contiguous(), b.t().contiguous().t(), one, one, bias, out_dtype=torch.bfloat16
        )
    product = a.double() @ b.double()
    return product if bias is None else product + bias


def run(
    a: Tensor,
    b: Tensor,
    layout: str,
    prepared: Tensor,
    bias: Tensor | None = None,
    b_scales: Tensor | None = None,
) -> dict[str, Tensor]:
    if b_scales is not None:
        return {"out": multiply_blocks(a, b, prepared, b_scales)}
    a, b = a.mT if layout == "nt" else a, b.mT if layout == "tn" else b
    if a.itemsize == 1:
        out = multiply_bytes(a, b, bias, prepared)
        return {"out": out.bfloat16() if out.is_floating_point() else out}
    if bias is None:
        return {"out": a @ b}
    if a.dim() == 3 and a.is_cuda and a.itemsize == 2:
        # baddbmm can round the product before it adds the bias, which is outside the tolerance.
        return {"out": (torch.bmm(a, b, out_dtype=torch.float32) + bias).to(a.dtype)}
    return {"out": torch.addmm(bias, a, b) if a.dim() == 2 else torch.baddbmm(bias, a, b)}
