// attention: out = softmax(q * k^T / sqrt(head_dim)) * v, and lse, the log-sum-exp of each query's scores.
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

struct Sizes {
  int64_t seq, kv_seq, heads, kv_heads, head_dim, window;
  bool causal;
};

// A warp for each query, with an online softmax. Next steps: share tiles of k and v between many queries, and
// multiply on the tensor cores.
template <class T>
__global__ void attention(const T* q, const T* k, const T* v, T* out, float* lse, Sizes sizes) {
  const auto [seq, kv_seq, heads, kv_heads, head_dim, window, causal] = sizes;
  const int64_t query = blockIdx.x % seq;
  const int64_t head = blockIdx.x / seq % heads;
  const int64_t sequence = blockIdx.x / seq / heads;
  const int64_t own = ((sequence * seq + query) * heads + head) * head_dim;
  // A causal mask is aligned to the last key.
  const int64_t end = causal ? query + kv_seq - seq + 1 : kv_seq;
  float sums[256 / 32] = {};
  float top = -INFINITY;
  float total = 0;
  for (int64_t key = window > 0 && end > window ? end - window : 0; key < end; ++key) {
    const int64_t theirs = ((sequence * kv_seq + key) * kv_heads + head / (heads / kv_heads)) * head_dim;
    float score = 0;
    for (int64_t i = threadIdx.x; i < head_dim; i += 32) score += float(q[own + i]) * float(k[theirs + i]);
    for (int lanes = 16; lanes > 0; lanes /= 2) score += __shfl_xor_sync(~0U, score, lanes);
    score *= rsqrtf(float(head_dim));
    const float higher = fmaxf(top, score);
    const float kept = expf(top - higher);
    const float weight = expf(score - higher);
    for (int64_t i = threadIdx.x; i < head_dim; i += 32)
      sums[i / 32] = sums[i / 32] * kept + weight * float(v[theirs + i]);
    total = total * kept + weight;
    top = higher;
  }
  for (int64_t i = threadIdx.x; i < head_dim; i += 32) out[own + i] = T(total > 0 ? sums[i / 32] / total : 0);
  if (threadIdx.x == 0) lse[blockIdx.x] = top + logf(total);
}

template <class T>
void launch_as(const kb::Call& call) {
  const Sizes sizes{call.size("seq"),      call.extent("k", 1), call.size("heads"), call.size("kv_heads"),
                    call.size("head_dim"), call.size("window"), call.flag("causal")};
  attention<<<call.size("batch") * sizes.heads * sizes.seq, 32, 0, call.stream()>>>(
      call.tensor<T>("q"), call.tensor<T>("k"), call.tensor<T>("v"), call.tensor<T>("out"),
      call.tensor<float>("lse"), sizes);
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  if (call.choice("dtype") == "f16") return launch_as<kb::f16>(call);
  launch_as<kb::bf16>(call);
}

KBENCH_IMPLEMENTATION(.kernel = "attention", .launch = launch)
