// Block scales as cuBLASLt takes them.
#pragma once

#include "common/arena.h"
#include "common/cublaslt.h"
#include "gemm/gemm.h"
#include "kbench/family.h"

namespace kb::gemm {

Reason why_library_refuses_scales(const Call& call, const Sizes& sizes);

size_t library_scale_bytes(const Sizes& sizes);

// Copies one GEMM's scales into `memory`, for M rounded up to a multiple of 4, and gives them to `operands`.
void lay_out_library_scales(const Call& call, const Sizes& sizes, const float* a_scales,
                            const float* b_scales, Arena& memory, MatmulOperands& operands);

}  // namespace kb::gemm
