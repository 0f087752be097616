// geglu as kbench sees it.
#pragma once

#include "common/declare.h"
#include "geglu/geglu.h"

namespace kb::geglu {

Sizes sizes_of(const Dims& dims);

template <class Real>
void evaluate(const Call& call);

Family family();

}  // namespace kb::geglu
