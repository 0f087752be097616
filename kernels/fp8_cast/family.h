// fp8_cast as kbench sees it.
#pragma once

#include "common/declare.h"
#include "fp8_cast/fp8_cast.h"

namespace kb::fp8_cast {

Sizes sizes_of(const Dims& dims);
Tensors tensors_of(const Call& call);

// `distribution`, with every third run of kGroup elements zero.
Values with_zero_groups(const std::string& name, Distribution distribution);

template <class Real>
void evaluate(const Call& call);

Family family();

}  // namespace kb::fp8_cast
