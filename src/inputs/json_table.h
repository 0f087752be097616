#pragma once

#include "shapes/shape.h"

namespace kbench {

std::vector<TableEntry> parse_json_table(std::string_view text);

}  // namespace kbench
