// attention as kbench sees it.
#pragma once

#include "attention/attention.h"
#include "common/declare.h"

namespace kb::attention {

Sizes sizes_of(const Dims& dims);

// The pairs of a query and a key that the mask leaves, in one head of one sequence.
double pairs_seen(const Sizes& sizes);

template <class Real>
void evaluate(const Call& call);

Family family();

}  // namespace kb::attention
