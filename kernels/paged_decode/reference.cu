// The plain paged decode: a warp for each head of each sequence.
#include "attention/plain_row.cuh"
#include "common/launch.cuh"
#include "paged_decode/with_types.cuh"

namespace kb::paged_decode {
namespace {

template <class T, class Cached>
__global__ void warp_per_head(Sizes sizes, Tensors tensors) {
  const int64_t row = flat_index() / kWarp;
  const int64_t sequence = row / sizes.heads;
  if (sequence >= sizes.batch) return;
  const int kv_head = static_cast<int>(row % sizes.heads) / sizes.group();
  const float kv_scale = tensors.kv_scale == nullptr ? 1 : *tensors.kv_scale;
  attention::PlainRow plain(static_cast<const T*>(tensors.q) + row * sizes.head_dim, sizes.head_dim,
                            kv_scale * rsqrtf(float(sizes.head_dim)));
  for (int key = 0; key < tensors.lengths[sequence]; ++key) {
    const int64_t index =
        sizes.cache_index(tensors.block_table[sizes.table_index(sequence, key)], key, kv_head);
    plain.add(static_cast<const Cached*>(tensors.k_cache) + index,
              static_cast<const Cached*>(tensors.v_cache) + index);
  }
  plain.store(static_cast<T*>(tensors.out) + row * sizes.head_dim, kv_scale);
}

}  // namespace

void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream) {
  with_types(sizes, [&](auto element, auto cached) {
    launch_kernel(warp_per_head<decltype(element), decltype(cached)>,
                  flat_launch(int64_t{sizes.batch} * sizes.heads * kWarp, 64), stream, sizes, tensors);
  });
}

}  // namespace kb::paged_decode
