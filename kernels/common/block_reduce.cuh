// The plain reduction that the reference kernels of norm and softmax share.
#pragma once

#include "common/tiling.h"

namespace kb {

// Every thread of the block calls it, and gets the result.
template <class Combine>
__device__ float reduce_block(float value, const Combine& combine) {
  __shared__ float of_warps[kWarp];
  for (int lanes = kWarp / 2; lanes > 0; lanes /= 2)
    value = combine(value, __shfl_xor_sync(~0U, value, lanes));
  __syncthreads();
  if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = of_warps[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) value = combine(value, of_warps[warp]);
  return value;
}

__device__ inline float sum_block(float value) {
  return reduce_block(value, [](float a, float b) { return a + b; });
}

// A few elements for each thread of a block that has a row.
inline unsigned threads_for_row(int width) { return std::clamp(round_up(width / 8, kWarp), kWarp, 1024); }

}  // namespace kb
