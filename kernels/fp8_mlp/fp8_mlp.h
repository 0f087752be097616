// The FP8 GELU MLP:
//   hidden = e4m3(clamp(gelu_tanh(x * w_up^T * s_x * s_up + b_up) / s_hidden, 448))
//   out    = bf16(hidden * w_down^T * s_hidden * s_down + b_down)
#pragma once

#include <cuda_bf16.h>

#include "kbench/dtype.h"

namespace kb::fp8_mlp {

struct Sizes {
  int m = 1;  // tokens
  int k = 16;
  int h = 16;
  int n = 16;
};

// All in device memory, row-major and 16-byte aligned. x and the weights are e4m3.
struct Tensors {
  const void* x = nullptr;
  const void* w_up = nullptr;
  const __nv_bfloat16* b_up = nullptr;
  const void* w_down = nullptr;
  const __nv_bfloat16* b_down = nullptr;
  const float* s_x = nullptr;
  const float* s_up = nullptr;
  const float* s_hidden = nullptr;
  const float* s_down = nullptr;
  __nv_bfloat16* out = nullptr;
};

// The kernels between the staged implementations' GEMMs.
void launch_activate(const Sizes& sizes, const Tensors& tensors, const void* product, void* hidden,
                     Stream stream);
void launch_add_bias(const Sizes& sizes, const Tensors& tensors, Stream stream);
void launch_reciprocal(const float* value, float* reciprocal, Stream stream);

}  // namespace kb::fp8_mlp
