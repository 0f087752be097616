#pragma once

#include "report/row_details.h"

namespace kbench {

// A table for each family, with its geometric means, and a closing count.
std::string result_table(const Result& result, Terminal terminal);

}  // namespace kbench
