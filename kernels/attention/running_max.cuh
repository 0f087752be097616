// The running maximum of an online softmax, which works in powers of two.
#pragma once

#include <cmath>
#include <numbers>

#include "common/activations.cuh"

namespace kb::attention {

// What turns a dot product into such a score.
inline float base_2_scale(int head_dim) {
  return static_cast<float>(std::numbers::log2e / std::sqrt(head_dim));
}

struct RunningMax {
  float top = -INFINITY;

  // What to subtract from a score. It is finite even while every key so far is masked.
  __device__ float offset() const { return top == -INFINITY ? 0 : top; }

  // Returns the factor that rescales what has been added up so far.
  __device__ float raise_to(float score) {
    const float before = top;
    top = fmaxf(top, score);
    return fast_exp2(before - offset());
  }
};

}  // namespace kb::attention
