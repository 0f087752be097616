// The plain attention of one query, which both families' reference kernels share.
#pragma once

#include "attention/attention.h"
#include "tile/warp_matrix.cuh"

namespace kb::attention {

// A warp takes one key after another, with an online softmax. Lane l has channels l, l + 32 and so on.
class PlainRow {
 public:
  template <class T>
  __device__ PlainRow(const T* query, int head_dim, float scale) : head_dim_(head_dim) {
    for_channels([&](int i, int channel) { query_[i] = float(query[channel]) * scale; });
  }

  template <class T>
  __device__ void add(const T* key, const T* value) {
    float score = 0;
    for_channels([&](int i, int channel) { score += query_[i] * float(key[channel]); });
    score = sum_lanes(score);
    const float top = fmaxf(top_, score);
    const float kept = expf(top_ - top);
    const float weight = expf(score - top);
    for_channels([&](int i, int channel) { out_[i] = out_[i] * kept + weight * float(value[channel]); });
    sum_ = sum_ * kept + weight;
    top_ = top;
  }

  template <class T>
  __device__ void store(T* out, float scale = 1) const {
    for_channels([&](int i, int channel) { out[channel] = T(sum_ == 0 ? 0 : out_[i] / sum_ * scale); });
  }

  __device__ float log_sum_exp() const { return top_ + logf(sum_); }

 private:
  static constexpr int kChannels = kMaxHeadDim / kWarp;

  template <class Use>
  __device__ void for_channels(const Use& use) const {
#pragma unroll
    for (int i = 0; i < kChannels; ++i) {
      const int channel = i * kWarp + static_cast<int>(threadIdx.x % kWarp);
      if (channel < head_dim_) use(i, channel);
    }
  }

  int head_dim_;
  float query_[kChannels] = {};
  float out_[kChannels] = {};
  float top_ = -INFINITY;
  float sum_ = 0;
};

}  // namespace kb::attention
