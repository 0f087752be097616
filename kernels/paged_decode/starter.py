# paged_decode: attention of one query a sequence, over the pages that block_table lists.
# Unused places hold NaN. Check and time it with: kbench --artifact this_file.py
import torch
import triton
import triton.language as tl

KERNEL = "paged_decode"


# A program for each head of each sequence. Next steps: take a KV head's query heads together, and split long
# sequences between programs.
@triton.jit
def decode(
    q,
    lengths,
    block_table,
    k_cache,
    v_cache,
    kv_scale,
    out,
    heads,
    kv_heads,
    pages,
    scale,
    PAGE: tl.constexpr,
    HEAD_DIM: tl.constexpr,
    CHANNELS: tl.constexpr,
    KEYS: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64)
    sequence, kv_head = row // heads, row % heads // (heads // kv_heads)
    channel = tl.arange(0, CHANNELS)
    cache_scale = 1.0 if kv_scale is None else tl.load(kv_scale)
    query = tl.load(q + row * HEAD_DIM + channel, channel < HEAD_DIM, 0).to(tl.float32) * scale * cache_scale
    length = tl.load(lengths + sequence)
    top = tl.full([1], -3e38, tl.float32)
    total = tl.zeros([1], tl.float32)
    sums = tl.zeros([CHANNELS], tl.float32)
    for first_key in range(0, length, KEYS):
        key = first_key + tl.arange(0, KEYS)
        page = tl.load(block_table + sequence * pages + key // PAGE, key < length, 0).to(tl.int64)
        theirs = ((page * PAGE + key % PAGE) * kv_heads + kv_head)[:, None] * HEAD_DIM + channel[None, :]
        is_loaded = (key < length)[:, None] & (channel < HEAD_DIM)[None, :]
        scores = tl.sum(tl.load(k_cache + theirs, is_loaded, 0.0).to(tl.float32) * query[None, :], 1)
        scores = tl.where(key < length, scores, float("-inf"))
        higher = tl.maximum(top, tl.max(scores))
        weights, kept = tl.exp(scores - higher), tl.exp(top - higher)
        total = total * kept + tl.sum(weights)
        values = tl.load(v_cache + theirs, is_loaded, 0.0).to(tl.float32)
        sums = sums * kept + tl.sum(weights[:, None] * values, 0)
        top = higher
    tl.store(
        out + row * HEAD_DIM + channel, sums * cache_scale / tl.where(total > 0, total, 1), channel < HEAD_DIM
    )


# This is what is timed. Its parameters are tensors and dimensions, by name.
def run(
    q: torch.Tensor,
    lengths: torch.Tensor,
    block_table: torch.Tensor,
    k_cache: torch.Tensor,
    v_cache: torch.Tensor,
    out: torch.Tensor,
    kv_scale: torch.Tensor | None = None,
) -> None:
    batch, heads, head_dim = q.shape
    _, page, kv_heads, _ = k_cache.shape
    tensors = (q, lengths, block_table, k_cache, v_cache, kv_scale, out)
    sizes = (heads, kv_heads, block_table.shape[1], head_dim**-0.5, page, head_dim)
    decode[(batch * heads,)](*tensors, *sizes, triton.next_power_of_2(head_dim), 64)
