#pragma once

#include "results/row.h"

namespace kbench {

// A table for each family, with its geometric means, and a closing count.
std::string result_table(const Result& result, bool colour);

}  // namespace kbench
