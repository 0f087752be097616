// What wrong elements have to do with the expected ones.
#pragma once

#include "model/comparison.h"

namespace kbench {

// "are the expected ones transposed", or empty. The comparison's tensors are in host memory.
std::string relate_wrong(const Comparison& comparison, const Extents& extents,
                         const std::vector<bool>& is_wrong);

}  // namespace kbench
