// softmax as kbench sees it.
#pragma once

#include "common/declare.h"
#include "softmax/softmax.h"

namespace kb::softmax {

Sizes sizes_of(const Dims& dims);

// Normal values, of which a third are -inf, though never a row's first.
void fill_with_masked_places(const Call& call);

template <class Real>
void evaluate(const Call& call);

Family family();

}  // namespace kb::softmax
