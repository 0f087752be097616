// Per-token FP8, with a scale for each group of 128 channels.
//   quant: amax = max(max|x|, least_amax), q = e4m3(x * (448 / amax)), scale = amax / 448
//   back:  out = bf16(q * scale)
// A NaN is left out of amax and stays NaN. An infinity makes its group's scale infinite, so the whole
// group comes back as NaN.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include "common/tiling.h"
#include "kbench/dtype.h"

namespace kb::fp8_cast {

constexpr int kGroup = 128;
constexpr float kLargestQ = 448;

struct Sizes {
  int tokens = 1;
  int width = 1;
  float min_amax = 1e-4F;

  KB_HD int groups() const { return (width - 1) / kGroup + 1; }
};

// Pointers must be 16-byte aligned. A direction's own tensors must be set.
struct Tensors {
  const __nv_bfloat16* x = nullptr;
  __nv_fp8_e4m3* q = nullptr;
  float* scales = nullptr;
  __nv_bfloat16* out = nullptr;
};

// Each thread of the tuned kernels takes so many values: neighbouring channels of one token, or of two.
constexpr int kThreadValues = 16;

struct TilePlan {
  int channels = 8;
  BlockShape block;
};

TilePlan plan_tiles(const Sizes& sizes, bool quantises);
void launch_tuned_quant(const Sizes& sizes, const Tensors& tensors, const TilePlan& plan, Stream stream);
void launch_tuned_back(const Sizes& sizes, const Tensors& tensors, const TilePlan& plan, Stream stream);
// `amax` is scratch of the scales' size.
void launch_reference_quant(const Sizes& sizes, const Tensors& tensors, float* amax, Stream stream);
void launch_reference_back(const Sizes& sizes, const Tensors& tensors, Stream stream);

}  // namespace kb::fp8_cast
