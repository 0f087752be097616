// Joins attention's results over parts of the keys.
#pragma once

#include "attention/running_max.cuh"
#include "common/pack.cuh"

namespace kb::paged_decode {

// Four channels of one head. The pitches lead from one part to the next.
struct Parts {
  const float* log_sums;
  int log_sum_pitch;
  const float* outs;
  int out_pitch;
  int count;
};

struct Merged {
  float out[4];
  float log_sum;
};

// The loads of kAtOnce parts are in flight together. Past the last part, that is read again and gets no
// weight.
template <int kAtOnce>
__device__ __forceinline__ Merged merge(const Parts& parts) {
  attention::RunningMax running;
  float sum = 0;
  float out[4] = {};
#pragma unroll 1
  for (int first = 0; first < parts.count; first += kAtOnce) {
    float log_sums[kAtOnce];
    Pack<float, 4> values[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const int64_t part = min(first + i, parts.count - 1);
      values[i] = Pack<float, 4>::load(parts.outs + part * parts.out_pitch);
      log_sums[i] = parts.log_sums[part * parts.log_sum_pitch];
    }
    float top = -INFINITY;
#pragma unroll
    for (const float log_sum : log_sums) top = fmaxf(top, log_sum);
    const float kept = running.raise_to(top);
    sum *= kept;
#pragma unroll
    for (float& value : out) value *= kept;
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const float weight = first + i < parts.count ? fast_exp2(log_sums[i] - running.offset()) : 0;
      sum += weight;
#pragma unroll
      for (int j = 0; j < 4; ++j) out[j] += weight * values[i][j];
    }
  }
  const float factor = __fdividef(1, sum);
  return {{out[0] * factor, out[1] * factor, out[2] * factor, out[3] * factor}, running.top + __log2f(sum)};
}

}  // namespace kb::paged_decode
