// out (M,N) = a (M,K) * b (N,K)^T + bias, accumulated in fp32. e4m3 operands give a bf16 result.
#pragma once

#include "core/family.h"

namespace kbench::gemm {

struct Sizes {
  int m = 1;
  int n = 1;
  int k = 1;
  DType dtype = DType::bf16;

  DType out_dtype() const { return dtype == DType::e4m3 ? DType::bf16 : dtype; }
};

Implementation tuned_implementation();

Sizes sizes_of(const Dims& dims);
template <class Real>
void evaluate(const Evaluation& evaluation);
Family family();

}  // namespace kbench::gemm
