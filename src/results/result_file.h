#pragma once

#include "base/files.h"
#include "results/row.h"

namespace kbench {

// A journal reads as an incomplete result.
// Empty for JSON that is no kbench result. Throws UsageError, with the path, for a damaged or newer one.
std::optional<Result> read_if_result(const Path& path);
Result read_result(const Path& path);

}  // namespace kbench
