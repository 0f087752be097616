#pragma once

#include "base/fields.h"
#include "base/text.h"

namespace kbench {

// Every combination of {"M=1,2,4", "K=1:128:x2", "N=64:256:64"}, the last name changing fastest.
// The values are still text. Throws UsageError past `most` points.
std::vector<Fields> expand_grid(const Names& assignments, size_t most);

}  // namespace kbench
