"""fp8_cast as a PyTorch user would write it."""

import torch
import torch.nn.functional as F
from torch import Tensor

# The most that this, in fp64, may differ from the oracle: a rounding tie may go either way.
ORACLE_DISTANCE = 1e-2

GROUP = 128


def in_groups(values: Tensor) -> Tensor:
    tokens, width = values.shape
    return (F.pad(values.float(), (0, -width % GROUP)) if width % GROUP else values.float()).view(
        tokens, -1, GROUP
    )


def cast_to_fp8(x: Tensor, amax_floor: float = 1e-4) -> tuple[Tensor, Tensor]:
    groups = in_groups(x)
    amax = groups.abs().amax(-1, keepdim=True).clamp_min(amax_floor)
    q = (groups * (448.0 / amax)).to(torch.float8_e4m3fn).flatten(1)
    return q[:, : x.shape[1]] if x.shape[1] % GROUP else q, (amax / 448.0).squeeze(-1)


def cast_back(q: Tensor, scales: Tensor) -> Tensor:
    return (in_groups(q) * scales.unsqueeze(-1)).flatten(1)[:, : q.shape[1]].to(torch.bfloat16)


def run(kind: str, amax_floor: float, **tensors: Tensor) -> dict[str, Tensor]:
    if kind == "back":
        return {"out": cast_back(tensors["q"], tensors["scales"])}
    q, scales = cast_to_fp8(tensors["x"], amax_floor)
    return {"q": q, "scales": scales, **({"out": cast_back(q, scales)} if kind == "roundtrip" else {})}
