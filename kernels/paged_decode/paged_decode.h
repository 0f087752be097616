// Attention of one query a sequence, over a cache of keys and values that is kept in pages.
#pragma once

#include "kbench/dtype.h"

namespace kb::paged_decode {

struct Sizes {
  int batch;
  int kv_seq;  // the most that a length can be
  int heads;
  int kv_heads;
  int head_dim;
  int page;
  DType dtype;
  DType kv_dtype;

  KB_HD int group() const { return heads / kv_heads; }
  KB_HD int pages_per_sequence() const { return ceil_div(kv_seq, page); }
  KB_HD int64_t pages() const { return int64_t{batch} * pages_per_sequence(); }

  // Of a key, the entry of the block table that names its page. Then where a head's vector starts in a cache.
  KB_HD int64_t table_index(int64_t sequence, int key) const {
    return sequence * pages_per_sequence() + key / page;
  }
  KB_HD int64_t cache_index(int64_t page_number, int key, int kv_head) const {
    return ((page_number * page + key % page) * kv_heads + kv_head) * head_dim;
  }
};

// Pointers must be 16-byte aligned.
struct Tensors {
  const void* q;
  const int* lengths;
  const int* block_table;
  const void* k_cache;
  const void* v_cache;
  const float* kv_scale;  // null but for e4m3
  void* out;
};

void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream);

}  // namespace kb::paged_decode
