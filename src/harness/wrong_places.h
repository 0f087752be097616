// Where the wrong elements of a tensor lie.
#pragma once

#include "results/row.h"

namespace kbench {

// `is_wrong` has an entry for each element, in row-major order, and at least one is set.
WrongElements locate_wrong(const std::string& tensor, const Extents& extents,
                           const std::vector<bool>& is_wrong);

}  // namespace kbench
