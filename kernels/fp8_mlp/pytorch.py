"""fp8_mlp as a PyTorch user would write it."""

import torch
import torch.nn.functional as F
from torch import Tensor

# The most that this, in fp64, may differ from the oracle: a tie in the hidden layer may round either way.
ORACLE_DISTANCE = 1e-3


def scaled_linear(x: Tensor, w: Tensor, s_x: Tensor, s_w: Tensor, bias: Tensor | None = None) -> Tensor:
    if x.is_cuda:
        return torch._scaled_mm(x, w.t(), s_x, s_w, bias=bias, out_dtype=torch.bfloat16)
    product = x.to(s_x.dtype) @ w.to(s_x.dtype).t() * s_x * s_w
    return product if bias is None else (product + bias).to(bias.dtype)


def run(
    x: Tensor, w_up: Tensor, b_up: Tensor, w_down: Tensor, b_down: Tensor,
    s_x: Tensor, s_up: Tensor, s_hidden: Tensor, s_down: Tensor,
) -> dict[str, Tensor]:  # fmt: skip
    hidden = F.gelu(scaled_linear(x, w_up, s_x, s_up).to(s_x.dtype) + b_up, approximate="tanh")
    hidden = (hidden / s_hidden).clamp(-448, 448).to(torch.float8_e4m3fn)
    return {"out": scaled_linear(hidden, w_down, s_hidden, s_down, b_down)}
