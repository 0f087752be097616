"""softmax as a PyTorch user would write it."""

import torch


def run(x: torch.Tensor, kind: str, causal: bool) -> dict[str, torch.Tensor]:
    if causal:
        row, column = (torch.arange(extent, device=x.device) for extent in x.shape)
        x = x.masked_fill(column > row[:, None] % x.shape[1], float("-inf"))
    return {"out": x.log_softmax(-1) if kind == "log" else x.softmax(-1)}
