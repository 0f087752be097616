// An equilibrium transformer block, run towards its fixed point. From z = x_in, `steps` times:
//   z += eps * (x_in - z + attention(LN1 z) + mlp(LN2 z) - c * z)
#pragma once

#include "kbench/dtype.h"

namespace kb::relax {

constexpr float kLayerNormEps = 1e-5F;
constexpr float kHeadNormEps = 1e-6F;
constexpr int kMlpRatio = 4;
constexpr int kMaxHeadSize = 64;

struct Sizes {
  int batch = 1;
  int length = 1;
  int width = 32;
  int heads = 1;
  int steps = 1;
  double eps = 0.1;
  double c = 1;

  KB_HD int64_t tokens() const { return int64_t{batch} * length; }
  KB_HD int head_size() const { return width / heads; }
};

// All fp32, in device memory.
struct Tensors {
  const float* x_in;
  const float* g1;
  const float* b1;
  const float* g2;
  const float* b2;
  const float* w_qkv;
  const float* w_o;
  const float* w_up;
  const float* b_up;
  const float* w_down;
  const float* b_down;
  float* z;
};

}  // namespace kb::relax
