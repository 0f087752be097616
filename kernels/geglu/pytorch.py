"""geglu as a PyTorch user would write it."""

import torch
import torch.nn.functional as F

# The most that this, in fp64, may differ from the oracle.
ORACLE_DISTANCE = 1e-9


def geglu(x: torch.Tensor, form: str = "erf") -> torch.Tensor:
    gate, value = x.chunk(2, dim=-1)
    return F.gelu(gate, approximate="tanh" if form == "tanh" else "none") * value


def run(x: torch.Tensor, gelu: str) -> dict[str, torch.Tensor]:
    return {"out": geglu(x, gelu)}
