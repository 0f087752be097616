// The plain norm: a block for each row, which it reads again for each moment and for the result.
#include "common/block_reduce.cuh"
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "norm/norm.h"

namespace kb::norm {
namespace {

template <class T>
__global__ void pass_by_pass(Sizes sizes, Tensors tensors) {
  const int64_t width = sizes.rows.width;
  const int64_t first = blockIdx.x * width;
  const auto* gain = static_cast<const T*>(tensors.gain);
  const auto* bias = static_cast<const T*>(tensors.bias);
  const T* row = static_cast<const T*>(tensors.x) + first;
  if (tensors.residual != nullptr) {
    T* residual = static_cast<T*>(tensors.residual) + first;
    for (int64_t i = threadIdx.x; i < width; i += blockDim.x)
      residual[i] = T(float(residual[i]) + float(row[i]));
    row = residual;
  }
  float mean = 0;
  if (bias != nullptr) {
    for (int64_t i = threadIdx.x; i < width; i += blockDim.x) mean += float(row[i]);
    mean = sum_block(mean) / static_cast<float>(width);
  }
  float squares = 0;
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x)
    squares += (float(row[i]) - mean) * (float(row[i]) - mean);
  const float factor = rsqrtf(sum_block(squares) / static_cast<float>(width) + sizes.eps);
  T* out = static_cast<T*>(tensors.out) + first;
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x)
    out[i] = T((float(row[i]) - mean) * factor * float(gain[i]) + (bias == nullptr ? 0 : float(bias[i])));
}

}  // namespace

void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream) {
  with_float_type(sizes.rows.dtype, [&](auto element) {
    launch_kernel(pass_by_pass<decltype(element)>,
                  {static_cast<unsigned>(sizes.rows.count), threads_for_row(sizes.rows.width)}, stream, sizes,
                  tensors);
  });
}

}  // namespace kb::norm
