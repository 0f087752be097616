// conv1d as kbench sees it.
#pragma once

#include "common/declare.h"
#include "conv1d/conv1d.h"

namespace kb::conv1d {

Sizes sizes_of(const Dims& dims);
Tensors tensors_of(const Call& call);

template <class Real>
void evaluate(const Call& call);

Family family();

}  // namespace kb::conv1d
