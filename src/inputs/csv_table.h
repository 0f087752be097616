#pragma once

#include "inputs/shape.h"

namespace kbench {

// `dimension_names` tell the header from any title above it, and so the delimiter too.
std::vector<TableEntry> parse_csv_table(std::string_view text, const Names& dimension_names);

}  // namespace kbench
