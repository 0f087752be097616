// out = softmax(q * k^T / sqrt(head_dim)) * v, and the log-sum-exp of each query's scores.
#pragma once

#include <algorithm>

#include "kbench/dtype.h"

namespace kb::attention {

constexpr int kMaxHeadDim = 256;
constexpr int kMaxSeq = 1 << 30;  // so that positions in a partial tile fit an int

struct KeyRange {
  int begin;
  int end;

  KB_HD int count() const { return end - begin; }
};

struct Sizes {
  int batch;
  int seq;
  int kv_seq;
  int heads;
  int kv_heads;
  int head_dim;
  bool causal;
  int window;  // 0 for none
  DType dtype;

  KB_HD int kv_head_of(int head) const { return head / (heads / kv_heads); }

  // The keys that a query sees. Both ends grow with the query.
  KB_HD KeyRange keys_of(int query) const {
    if (!causal) return {0, kv_seq};
    const int later_queries = std::max(seq - 1 - query, 0);
    const int end = std::max(kv_seq - later_queries, 0);
    return {window > 0 ? std::max(end - window, 0) : 0, end};
  }

  // Those that any of `count` queries sees.
  KB_HD KeyRange keys_of(int first_query, int count) const {
    return {keys_of(first_query).begin, keys_of(first_query + count - 1).end};
  }

  // Where a head's vector starts in q and out, or in k and v, and where a query's value is in lse.
  KB_HD int64_t query_index(int64_t sequence, int query, int head) const {
    return ((sequence * seq + query) * heads + head) * head_dim;
  }
  KB_HD int64_t key_index(int64_t sequence, int key, int kv_head) const {
    return ((sequence * kv_seq + key) * kv_heads + kv_head) * head_dim;
  }
  KB_HD int64_t lse_index(int64_t sequence, int query, int head) const {
    return (sequence * heads + head) * seq + query;
  }
};

// Pointers must be 16-byte aligned.
struct Tensors {
  const void* q;
  const void* k;
  const void* v;
  void* out;
  float* lse;
};

void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream);

}  // namespace kb::attention
