// The plain FP8 cast: a warp finds each group's amax, and then a thread scales each element.
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "fp8_cast/fp8_cast.h"

namespace kb::fp8_cast {
namespace {

__global__ void find_amax(Sizes sizes, Tensors tensors, float* amax) {
  const int64_t group = table_column() / kWarp;
  const int64_t token = table_row();
  if (group >= sizes.groups() || token >= sizes.tokens) return;
  float largest = sizes.min_amax;
#pragma unroll
  for (int i = 0; i < kGroup; i += kWarp) {
    const int64_t channel = group * kGroup + i + threadIdx.x % kWarp;
    if (channel < sizes.width)
      largest = fmaxf(largest, fabsf(float(tensors.x[token * sizes.width + channel])));
  }
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2)
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, lanes));
  if (threadIdx.x % kWarp != 0) return;
  amax[token * sizes.groups() + group] = largest;
  tensors.scales[token * sizes.groups() + group] = largest / kLargestQ;
}

__global__ void scale_down(Sizes sizes, Tensors tensors, const float* amax) {
  const int64_t channel = table_column();
  const int64_t token = table_row();
  if (channel >= sizes.width || token >= sizes.tokens) return;
  const int64_t at = token * sizes.width + channel;
  tensors.q[at] = e4m3(float(tensors.x[at]) * (kLargestQ / amax[token * sizes.groups() + channel / kGroup]));
}

__global__ void scale_up(Sizes sizes, Tensors tensors) {
  const int64_t channel = table_column();
  const int64_t token = table_row();
  if (channel >= sizes.width || token >= sizes.tokens) return;
  const int64_t at = token * sizes.width + channel;
  tensors.out[at] = bf16(float(tensors.q[at]) * tensors.scales[token * sizes.groups() + channel / kGroup]);
}

}  // namespace

void launch_reference_quant(const Sizes& sizes, const Tensors& tensors, float* amax, Stream stream) {
  launch_kernel(find_amax, table_launch(int64_t{sizes.groups()} * kWarp, sizes.tokens), stream, sizes,
                tensors, amax);
  launch_kernel(scale_down, table_launch(sizes.width, sizes.tokens), stream, sizes, tensors, amax);
}

void launch_reference_back(const Sizes& sizes, const Tensors& tensors, Stream stream) {
  launch_kernel(scale_up, table_launch(sizes.width, sizes.tokens), stream, sizes, tensors);
}

}  // namespace kb::fp8_cast
