// out = (x - mean) / sqrt(variance + eps) * gain + bias, row by row. RMS norm has neither the mean nor the
// bias. With a residual: residual += x, and then x = norm(residual), both in place.
#pragma once

#include "common/rowwise.h"

namespace kb::norm {

// A residual's kernel loads two rows at once, and needs twice the registers.
constexpr rowwise::Budget budget(bool has_residual) {
  return has_residual ? rowwise::Budget{.max_lanes = 512, .pass_words = 2, .wanted_passes = 2}
                      : rowwise::Budget{};
}

struct Sizes {
  rowwise::Rows rows;
  float eps = 1e-6F;
};

// All of the rows' dtype, and 16-byte aligned.
struct Tensors {
  const void* x = nullptr;
  const void* gain = nullptr;
  const void* bias = nullptr;        // null for RMS norm
  void* residual = nullptr;          // may be null
  void* out = nullptr;               // may be x
  unsigned* claimed_rows = nullptr;  // scratch, for a persistent plan
};

void launch_tuned(const Sizes& sizes, const Tensors& tensors, const rowwise::Plan& plan, Stream stream);
void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream);

}  // namespace kb::norm
