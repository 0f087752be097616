// out = softmax(x) or log_softmax(x), row by row.
#pragma once

#include "common/rowwise.h"

namespace kb::softmax {

constexpr rowwise::Budget kBudget{.wanted_pass_lanes = 256, .wanted_passes = 2};

struct Sizes {
  rowwise::Rows rows;
  bool log = false;
  bool causal = false;  // masks the places after the row's index modulo the width

  // How many of a row's places count.
  KB_HD int seen(int64_t row) const { return causal ? static_cast<int>(row) % rows.width + 1 : rows.width; }
};

// Pointers must be 16-byte aligned.
void launch_tuned(const Sizes& sizes, const void* x, void* out, const rowwise::Plan& plan, Stream stream);
void launch_reference(const Sizes& sizes, const void* x, void* out, Stream stream);

}  // namespace kb::softmax
