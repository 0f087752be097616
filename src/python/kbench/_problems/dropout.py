"""Switches dropout off in the current world, since no two implementations drop the same elements."""

from typing import Any

import torch
import torch.nn.functional as F

DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout")


def keep_all(input: torch.Tensor, *arguments: Any, **keywords: Any) -> torch.Tensor:
    return input


def switch_off_dropout() -> None:
    attention = F.scaled_dot_product_attention

    def attend(
        query: Any,
        key: Any,
        value: Any,
        attn_mask: Any = None,
        dropout_p: float = 0,
        *more: Any,
        **keywords: Any,
    ) -> Any:
        return attention(query, key, value, attn_mask, 0.0, *more, **keywords)

    for name in DROPOUTS:
        setattr(F, name, keep_all)
    torch.dropout = keep_all
    F.scaled_dot_product_attention = attend
    # A property of the class comes before each layer's own attribute.
    torch.nn.RNNBase.dropout = property(lambda _: 0.0, lambda _, value: None)
