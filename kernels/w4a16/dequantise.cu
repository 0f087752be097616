// The 16-bit weights that the baseline multiplies by.
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "w4a16/w4a16.h"

namespace kb::w4a16 {
namespace {

template <class T>
__global__ void dequantise(Sizes sizes, Weights weights, T* w) {
  const int64_t index = flat_index();
  if (index >= int64_t{sizes.n} * sizes.k) return;
  const int64_t group = index / sizes.group;
  w[index] = T((float(weights.level(index)) - float(weights.zeros[group])) *
               float(static_cast<const T*>(weights.scales)[group]));
}

}  // namespace

void launch_dequantise(const Sizes& sizes, const Weights& weights, void* w, Stream stream) {
  with_16_bit_type(sizes.dtype, [&](auto element) {
    using T = decltype(element);
    launch_kernel(dequantise<T>, flat_launch(int64_t{sizes.n} * sizes.k), stream, sizes, weights,
                  static_cast<T*>(w));
  });
}

}  // namespace kb::w4a16
