#pragma once

#include "inputs/shape.h"

namespace kbench {

std::vector<TableEntry> parse_json_table(std::string_view text);

}  // namespace kbench
