"""norm as a PyTorch user would write it. With a residual it returns two new tensors, which spares copies."""

import torch.nn.functional as F
from torch import Tensor

# The most that this, in fp64, may differ from the oracle: the oracle rounds the residual.
ORACLE_DISTANCE = 1e-3


def run(
    x: Tensor, gain: Tensor, eps: float, bias: Tensor | None = None, residual: Tensor | None = None
) -> dict[str, Tensor]:
    total = x if residual is None else x + residual
    out = (
        F.rms_norm(total, gain.shape, gain, eps)
        if bias is None
        else F.layer_norm(total, gain.shape, gain, bias, eps)
    )
    return {"out": out} if residual is None else {"x": out, "residual": total}
