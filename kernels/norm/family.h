// norm as kbench sees it.
#pragma once

#include "common/declare.h"
#include "norm/norm.h"

namespace kb::norm {

Sizes sizes_of(const Dims& dims);

template <class Real>
void evaluate(const Call& call);

Family family();

}  // namespace kb::norm
