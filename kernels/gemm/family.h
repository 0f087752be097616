// gemm as kbench sees it.
#pragma once

#include "common/declare.h"
#include "gemm/gemm.h"

namespace kb::gemm {

Sizes sizes_of(const Dims& dims);

template <class Real>
void evaluate(const Call& call);

Family family();

}  // namespace kb::gemm
