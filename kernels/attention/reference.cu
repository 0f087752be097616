// The plain attention: a warp for each query.
#include "attention/plain_row.cuh"
#include "common/launch.cuh"

namespace kb::attention {
namespace {

template <class T>
__global__ void warp_per_query(Sizes sizes, Tensors tensors) {
  const int64_t row = flat_index() / kWarp;
  const int64_t sequence = row / sizes.seq / sizes.heads;
  if (sequence >= sizes.batch) return;
  const auto head = static_cast<int>(row / sizes.seq % sizes.heads);
  const auto query = static_cast<int>(row % sizes.seq);
  const int64_t own = sizes.query_index(sequence, query, head);
  PlainRow plain(static_cast<const T*>(tensors.q) + own, sizes.head_dim, rsqrtf(float(sizes.head_dim)));
  const KeyRange keys = sizes.keys_of(query);
  for (int key = keys.begin; key < keys.end; ++key) {
    const int64_t index = sizes.key_index(sequence, key, sizes.kv_head_of(head));
    plain.add(static_cast<const T*>(tensors.k) + index, static_cast<const T*>(tensors.v) + index);
  }
  plain.store(static_cast<T*>(tensors.out) + own);
  if (threadIdx.x % kWarp == 0) tensors.lse[row] = plain.log_sum_exp();
}

}  // namespace

void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream) {
  with_16_bit_type(sizes.dtype, [&](auto element) {
    launch_kernel(warp_per_query<decltype(element)>, flat_launch(sizes.lse_index(sizes.batch, 0, 0) * kWarp),
                  stream, sizes, tensors);
  });
}

}  // namespace kb::attention
