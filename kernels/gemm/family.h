// gemm as kbench sees it.
#pragma once

#include "common/declare.h"
#include "gemm/gemm.h"

namespace kb::gemm {

Sizes sizes_of(const Dims& dims);
Tensors tensors_of(const Call& call);

Limit limit_for(const Sizes& sizes);
TensorSpec block_scales(const char* name, const Extents& extents);

// Over four powers of two, with a few zeros.
void fill_scales(const Call& call, const char* name, int64_t count);

template <class Real>
void evaluate(const Call& call);

Implementation library_implementation();

Family family();

}  // namespace kb::gemm
