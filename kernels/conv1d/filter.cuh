// The arithmetic of conv1d for a few channels, held in registers.
#pragma once

#include "common/activations.cuh"
#include "common/pack.cuh"

namespace kb::conv1d {

template <int kTaps, int kChannels>
struct Filter {
  static constexpr int kKept = kTaps - 1;
  using Step = Pack<bf16, kChannels>;
  using State = Pack<bf16, kChannels * kKept>;  // channel-major, as it is in memory

  float w[kChannels * kTaps];
  float bias[kChannels];
  float window[kChannels * kKept];  // laid out as a State

  __device__ void push(const Step& step) {
#pragma unroll
    for (int i = 0; i < kChannels * kKept; ++i)
      window[i] = i % kKept == kKept - 1 ? step[i / kKept] : window[i + 1];
  }

  __device__ Step apply(const Step& step, bool silu) {
    float totals[kChannels];
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      float total = bias[c];
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap)
        total = fmaf(w[c * kTaps + tap], tap < kKept ? window[c * kKept + tap] : step[c], total);
      totals[c] = silu ? fast_silu(total) : total;
    }
    push(step);
    return Step::from(totals);
  }
};

template <class Values, int kCount>
__device__ void unpack(const Values& values, float (&floats)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) floats[i] = values[i];
}

}  // namespace kb::conv1d
