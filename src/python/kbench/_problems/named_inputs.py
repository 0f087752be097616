"""Random inputs drawn by name, as SOL-ExecBench does: plain normal values make many references NaN."""

import math
import re

import torch

from .._hosting.memory import PACKED

FP4 = PACKED["float4_e2m1fn_x2"]
NORM = r"(norm|.*_norm|.*layernorm|.*norm\d*)"
BINARY_MASKS = ("x_mask", "text_mask", "aspect_ratio_mask", "drop_mask", "attention_mask")
SAYS_BINARY = ("binary", "{0, 1}", "0 or 1", "1.0 for valid", "0.0 for masked")
DECAYS = {"A": (-1, -0.001), "A_log": (-5, -1), "A_cumsum": (-0.1, 0), "g": (-5, 0)}


def structured_values(
    name: str, shape: list[int], dtype: torch.dtype, description: str
) -> torch.Tensor | None:
    """Of an input that has a meaning which other values would break."""
    is_square = len(shape) >= 2 and shape[-1] == shape[-2]
    says_causal = "attention mask" in description and "causal" in description
    if is_square and (name in ("attention_mask", "causal_mask") or says_causal):
        return torch.full(shape, torch.finfo(dtype).min, dtype=dtype).triu(1)
    if name in BINARY_MASKS or (
        name.endswith("_mask") and any(words in description for words in SAYS_BINARY)
    ):
        return torch.randint(2, shape)
    if match := re.fullmatch(r"(cos|sin)(_cached)?|rope_(cos|sin)", name):
        return getattr(torch, match[1] or match[3])(torch.randn(shape).clamp(-math.pi, math.pi))
    if re.fullmatch(r"(.*_)?(rstd|std|var|variance)\d*", name):
        return torch.randn(shape).abs() + 0.1
    if name in DECAYS:
        values = torch.empty(shape).uniform_(*DECAYS[name])
        return values.cumsum(-1) if name == "A_cumsum" else values
    is_softmax = "softmax" in description and "output" in description
    if name in ("attn_weights", "attention_weights", "routing_weights") or is_softmax:
        return torch.randn(shape).softmax(-1)
    return None


def float_values(
    name: str, shape: list[int], dtype: torch.dtype, description: str
) -> tuple[torch.Tensor, bool]:
    """The values, and whether they have structure."""
    if match := re.fullmatch(f"{NORM}_(weight|bias)", name):
        return torch.full(shape, float(match[2] == "weight")), False
    if (values := structured_values(name, shape, dtype, description.lower())) is not None:
        return values, True
    is_matrix = len(shape) >= 2 and re.fullmatch(r"(weight|.*_(weights?|projs?|weight_matrix))\d*", name)
    return torch.randn(shape) / (math.sqrt(shape[-1]) if is_matrix else 1), False


def fp4_values(shape: list[int]) -> torch.Tensor:
    """Normal values, two to a byte, so that the last extent is halved."""
    values = torch.randn(shape)
    midpoints = torch.tensor([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5])
    codes = (torch.bucketize(values.abs(), midpoints) + 8 * (values < 0)).to(torch.uint8)
    return (codes[..., 0::2] | codes[..., 1::2] << 4).view(FP4)


def plain_values(shape: list[int], dtype: torch.dtype, is_fp4: bool) -> torch.Tensor:
    if is_fp4:
        return fp4_values(shape)
    if dtype.is_floating_point:
        values = torch.randn(shape)
        return (values.clamp(-2, 2) if dtype.itemsize == 1 else values).to(dtype)
    low, high = {torch.bool: (0, 2), torch.int8: (-128, 128), torch.uint8: (0, 256)}.get(dtype, (-1024, 1024))
    return torch.randint(low, high, shape).to(dtype)
