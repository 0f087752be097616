// The plain grouped GEMM, for where cuBLAS has none: a warp for each output.
#include "common/launch.cuh"
#include "grouped_gemm/grouped_gemm.h"
#include "tile/warp_matrix.cuh"

namespace kb::grouped_gemm {
namespace {

template <class In>
__global__ void warp_per_output(Sizes sizes, Tensors tensors) {
  const int64_t index = flat_index() / kWarp;
  const int64_t row = index / sizes.n;
  const int64_t column = index % sizes.n;
  if (row >= sizes.rows()) return;
  int64_t expert = 0;
  while (tensors.offsets[expert + 1] <= row) ++expert;
  const In* a = static_cast<const In*>(tensors.a) + row * sizes.k;
  const In* b = static_cast<const In*>(tensors.b) + (expert * sizes.n + column) * sizes.k;
  const int64_t of_a = row * sizes.scales_along_k();
  const int64_t of_b =
      (expert * sizes.scales_along_n() + column / gemm::kScaleBlock) * sizes.scales_along_k();
  float sum = 0;
  for (int64_t i = threadIdx.x % kWarp; i < sizes.k; i += kWarp) {
    const int64_t block = i / gemm::kScaleBlock;
    sum += float(a[i]) * float(b[i]) *
           (sizes.is_block_scaled() ? tensors.a_scales[of_a + block] * tensors.b_scales[of_b + block] : 1);
  }
  sum = sum_lanes(sum);
  if (threadIdx.x % kWarp == 0) static_cast<bf16*>(tensors.out)[index] = bf16(sum);
}

}  // namespace

void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream) {
  launch_kernel(sizes.is_block_scaled() ? warp_per_output<e4m3> : warp_per_output<bf16>,
                flat_launch(int64_t{sizes.rows()} * sizes.n * kWarp), stream, sizes, tensors);
}

}  // namespace kb::grouped_gemm
