// paged_decode: attention of one query a sequence, over the pages that block_table lists. Unused places hold
// NaN. Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

struct Sizes {
  int64_t heads, kv_heads, head_dim, page, pages_per_sequence;
};

// A warp for each head of each sequence, with an online softmax. Next steps: 16-byte loads, a KV head's query
// heads together, and long sequences split between blocks.
template <class T, class Cached>
__global__ void decode(const T* q, const int* lengths, const int* block_table, const Cached* k_cache,
                       const Cached* v_cache, const float* kv_scale, T* out, Sizes sizes) {
  const auto [heads, kv_heads, head_dim, page, pages_per_sequence] = sizes;
  const int64_t sequence = blockIdx.x / heads;
  const int64_t kv_head = blockIdx.x % heads / (heads / kv_heads);
  const int64_t own = blockIdx.x * head_dim;
  const float cache_scale = kv_scale == nullptr ? 1 : *kv_scale;
  float sums[256 / 32] = {};
  float top = -INFINITY;
  float total = 0;
  for (int key = 0; key < lengths[sequence]; ++key) {
    const int64_t place = block_table[sequence * pages_per_sequence + key / page] * page + key % page;
    const int64_t theirs = (place * kv_heads + kv_head) * head_dim;
    float score = 0;
    for (int64_t i = threadIdx.x; i < head_dim; i += 32)
      score += float(q[own + i]) * float(k_cache[theirs + i]);
    for (int lanes = 16; lanes > 0; lanes /= 2) score += __shfl_xor_sync(~0U, score, lanes);
    score *= cache_scale * rsqrtf(float(head_dim));
    const float higher = fmaxf(top, score);
    const float kept = expf(top - higher);
    const float weight = expf(score - higher);
    for (int64_t i = threadIdx.x; i < head_dim; i += 32)
      sums[i / 32] = sums[i / 32] * kept + weight * float(v_cache[theirs + i]);
    total = total * kept + weight;
    top = higher;
  }
  for (int64_t i = threadIdx.x; i < head_dim; i += 32)
    out[own + i] = T(total > 0 ? sums[i / 32] * cache_scale / total : 0);
}

template <class T, class Cached>
void launch_with(const kb::Call& call) {
  const Sizes sizes{call.size("heads"), call.size("kv_heads"), call.size("head_dim"), call.size("page"),
                    call.extent("block_table", 1)};
  decode<<<call.size("batch") * sizes.heads, 32, 0, call.stream()>>>(
      call.tensor<T>("q"), call.tensor<int>("lengths"), call.tensor<int>("block_table"),
      call.tensor<Cached>("k_cache"), call.tensor<Cached>("v_cache"), call.optional<float>("kv_scale"),
      call.tensor<T>("out"), sizes);
}

template <class T>
void launch_as(const kb::Call& call) {
  if (call.choice("kv_dtype") == "e4m3") return launch_with<T, kb::e4m3>(call);
  launch_with<T, T>(call);
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  if (call.choice("dtype") == "f16") return launch_as<kb::f16>(call);
  launch_as<kb::bf16>(call);
}

KBENCH_IMPLEMENTATION(.kernel = "paged_decode", .launch = launch)
