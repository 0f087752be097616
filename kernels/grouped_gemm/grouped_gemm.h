// The GEMM of a mixture of experts: each expert multiplies its own run of the rows of a by its own b.
#pragma once

#include "gemm/gemm.h"

namespace kb::grouped_gemm {

constexpr int kMaxExperts = 1024;

struct Sizes {
  int tokens;
  int experts;
  int top_k;
  int n;
  int k;
  DType dtype;

  KB_HD int rows() const { return tokens * top_k; }
  KB_HD bool is_block_scaled() const { return dtype == DType::e4m3; }
  KB_HD int scales_along_k() const { return ceil_div(k, gemm::kScaleBlock); }
  KB_HD int scales_along_n() const { return ceil_div(n, gemm::kScaleBlock); }
};

// Expert e has the rows from offsets[e] to offsets[e + 1], which are at most `tokens`.
struct Tensors : gemm::Tensors {
  const int* offsets = nullptr;
};

void launch_reference(const Sizes& sizes, const Tensors& tensors, Stream stream);

}  // namespace kb::grouped_gemm
