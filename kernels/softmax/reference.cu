// The plain softmax: a block for each row, which it reads for the maximum, for the sum and for the result.
#include "common/block_reduce.cuh"
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "softmax/softmax.h"

namespace kb::softmax {
namespace {

template <class T>
__global__ void three_passes(Sizes sizes, const T* x, T* out) {
  const int64_t row = blockIdx.x;
  const int64_t seen = sizes.seen(row);
  x += row * sizes.rows.width;
  out += row * sizes.rows.width;
  float top = -INFINITY;
  for (int64_t i = threadIdx.x; i < seen; i += blockDim.x) top = fmaxf(top, float(x[i]));
  top = reduce_block(top, [](float a, float b) { return fmaxf(a, b); });
  float sum = 0;
  for (int64_t i = threadIdx.x; i < seen; i += blockDim.x) sum += expf(float(x[i]) - top);
  sum = sum_block(sum);
  const float log_sum = logf(sum);
  for (int64_t i = threadIdx.x; i < sizes.rows.width; i += blockDim.x) {
    const float below = (i < seen ? float(x[i]) : -INFINITY) - top;
    out[i] = T(sizes.log ? below - log_sum : expf(below) / sum);
  }
}

}  // namespace

void launch_reference(const Sizes& sizes, const void* x, void* out, Stream stream) {
  with_float_type(sizes.rows.dtype, [&](auto element) {
    using T = decltype(element);
    launch_kernel(three_passes<T>,
                  {static_cast<unsigned>(sizes.rows.count), threads_for_row(sizes.rows.width)}, stream, sizes,
                  static_cast<const T*>(x), static_cast<T*>(out));
  });
}

}  // namespace kb::softmax
