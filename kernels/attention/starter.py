# attention: out = softmax(q @ k.T / sqrt(head_dim)) @ v, and lse, the log-sum-exp of each query's scores.
# Check and time it with: kbench --artifact this_file.py
import torch
import triton
import triton.language as tl

KERNEL = "attention"


# Flash attention: a program for each block of queries in one head, with an online softmax. Next steps:
# mask only the blocks on the diagonal, load through tensor descriptors, and tune the blocks.
@triton.jit
def attention(
    q,
    k,
    v,
    out,
    lse,
    seq,
    kv_seq,
    heads,
    kv_heads,
    window,
    scale,
    CAUSAL: tl.constexpr,
    HEAD_DIM: tl.constexpr,
    CHANNELS: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
):
    blocks = tl.cdiv(seq, QUERIES)
    first_query = tl.program_id(0) % blocks * QUERIES
    head = tl.program_id(0) // blocks % heads
    sequence = (tl.program_id(0) // blocks // heads).to(tl.int64)
    query = first_query + tl.arange(0, QUERIES)
    channel = tl.arange(0, CHANNELS)[None, :]
    own = ((sequence * seq + query[:, None]) * heads + head) * HEAD_DIM + channel
    exists = (query[:, None] < seq) & (channel < HEAD_DIM)
    queries = tl.load(q + own, exists, 0)

    # A causal mask is aligned to the last key.
    shift = kv_seq - seq
    begin = tl.maximum(first_query + shift + 1 - window, 0) if CAUSAL else 0
    end = tl.minimum(first_query + QUERIES + shift, kv_seq) if CAUSAL else kv_seq
    top = tl.full([QUERIES], -3e38, tl.float32)
    total = tl.zeros([QUERIES], tl.float32)
    sums = tl.zeros([QUERIES, CHANNELS], tl.float32)
    for first_key in range(begin, end, KEYS):
        key = first_key + tl.arange(0, KEYS)
        theirs = (
            (sequence * kv_seq + key[:, None]) * kv_heads + head // (heads // kv_heads)
        ) * HEAD_DIM + channel
        is_loaded = (key[:, None] < kv_seq) & (channel < HEAD_DIM)
        scores = tl.dot(queries, tl.trans(tl.load(k + theirs, is_loaded, 0))) * scale
        age = query[:, None] + shift - key[None, :]
        is_seen = (age >= 0) & (age < window) if CAUSAL else key[None, :] < kv_seq
        scores = tl.where(is_seen, scores, float("-inf"))
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, kept = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        total = total * kept + tl.sum(weights, 1)
        sums = tl.dot(weights.to(queries.dtype), tl.load(v + theirs, is_loaded, 0), sums * kept[:, None])
        top = higher
    tl.store(out + own, sums / tl.where(total > 0, total, 1)[:, None], exists)
    tl.store(lse + (sequence * heads + head) * seq + query, top + tl.log(total), query < seq)


# This is what is timed. Its parameters are tensors and dimensions, by name.
def run(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    out: torch.Tensor,
    lse: torch.Tensor,
    causal: bool,
    window: int,
) -> None:
    batch, seq, heads, head_dim = q.shape
    _, kv_seq, kv_heads, _ = k.shape
    sizes = (seq, kv_seq, heads, kv_heads, window or kv_seq, head_dim**-0.5)
    channels, queries, keys = max(triton.next_power_of_2(head_dim), 16), 64, 64 if head_dim <= 128 else 32
    grid = (batch * heads * triton.cdiv(seq, queries),)
    attention[grid](q, k, v, out, lse, *sizes, causal, head_dim, channels, queries, keys, num_stages=2)
