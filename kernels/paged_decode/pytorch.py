"""paged_decode as a PyTorch user would write it: gather the pages, then attend."""

import torch
import torch.nn.functional as F
from torch import Tensor


def run(
    q: Tensor,
    lengths: Tensor,
    block_table: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    kv_scale: Tensor | None = None,
) -> dict[str, Tensor]:
    batch, _, head_dim = q.shape
    places = torch.arange(block_table.shape[1] * k_cache.shape[1], device=q.device)
    is_key = (places < lengths[:, None])[:, None, None]

    def gather(cache: Tensor) -> Tensor:
        """As (batch, kv_heads, keys, head_dim), with zeros for the NaN of unused places."""
        return torch.where(is_key.mT, cache[block_table].flatten(1, 2).transpose(1, 2).to(q.dtype), 0)

    # A KV head's query heads take the place of a sequence of queries.
    queries, keys, values = q.view(batch, k_cache.shape[2], -1, head_dim), gather(k_cache), gather(v_cache)
    if kv_scale is not None:
        queries, keys, values = queries.to(kv_scale.dtype), keys * kv_scale, values * kv_scale
    out = F.scaled_dot_product_attention(queries, keys, values, is_key).reshape(q.shape)
    return {"out": torch.where(lengths[:, None, None] > 0, out, 0).to(q.dtype)}
