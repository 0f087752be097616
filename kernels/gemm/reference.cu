// The plain block-scaled GEMM, for where cuBLASLt has none: a warp for each output.
#include "common/launch.cuh"
#include "gemm/gemm.h"
#include "tile/warp_matrix.cuh"

namespace kb::gemm {
namespace {

__global__ void warp_per_output(Sizes sizes, Tensors tensors) {
  const int64_t index = flat_index() / kWarp;
  const int64_t row = index / sizes.n;
  const int64_t column = index % sizes.n;
  if (row >= sizes.m) return;
  const e4m3* a = static_cast<const e4m3*>(tensors.a) + row * sizes.k;
  const e4m3* b = static_cast<const e4m3*>(tensors.b) + column * sizes.k;
  const float* a_scales = tensors.a_scales + row * sizes.scales_along_k();
  const float* b_scales = tensors.b_scales + column / kScaleBlock * sizes.scales_along_k();
  float sum = 0;
  for (int64_t i = threadIdx.x % kWarp; i < sizes.k; i += kWarp)
    sum += float(a[i]) * float(b[i]) * (a_scales[i / kScaleBlock] * b_scales[i / kScaleBlock]);
  sum = sum_lanes(sum);
  if (threadIdx.x % kWarp == 0) static_cast<bf16*>(tensors.out)[index] = bf16(sum);
}

}  // namespace

void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream) {
  launch_kernel(warp_per_output, flat_launch(int64_t{sizes.m} * sizes.n * kWarp), stream, sizes, tensors);
}

}  // namespace kb::gemm
