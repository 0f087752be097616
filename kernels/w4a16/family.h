// w4a16 as kbench sees it.
#pragma once

#include "common/declare.h"
#include "w4a16/w4a16.h"

namespace kb::w4a16 {

Sizes sizes_of(const Dims& dims);

template <class Real>
void evaluate(const Call& call);

Family family();

}  // namespace kb::w4a16
