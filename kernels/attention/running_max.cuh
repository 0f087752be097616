// The running maximum of an online softmax, which works in powers of two.
#pragma once

#include <cmath>
#include <numbers>

namespace kb::attention {

// What turns a dot product into such a score.
inline float base_2_scale(int head_dim) {
  return static_cast<float>(std::numbers::log2e / std::sqrt(head_dim));
}

// One instruction. exp2f adds three, to keep results that are too small to matter here.
__device__ inline float exp2_approx(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

struct RunningMax {
  float top = -INFINITY;

  // What to subtract from a score. It is finite even while every key so far is masked.
  __device__ float offset() const { return top == -INFINITY ? 0 : top; }

  // Returns the factor that rescales what has been added up so far.
  __device__ float raise_to(float score) {
    const float before = top;
    top = fmaxf(top, score);
    return exp2_approx(before - offset());
  }
};

}  // namespace kb::attention
