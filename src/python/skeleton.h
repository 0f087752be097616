#pragma once

#include "base/json.h"

namespace kbench {

// The start of a solution to a problem, in CUDA or Python, with all its tensors. Throws UsageError.
std::string problem_skeleton(const std::string& python, const std::string& problem_path, bool in_python);

}  // namespace kbench
