#pragma once

#include "inputs/shape.h"

namespace kbench {

// Reads a table in JSON or CSV, whichever the bytes are. An entry that names no kernel belongs to the one
// of `selected` that its dimensions fit. Throws UsageError with the place and the cause.
std::vector<Shape> parse_table(std::string_view bytes, const Families& families,
                               const std::vector<const Family*>& selected);

std::vector<Shape> own_shapes(const Family& family);

}  // namespace kbench
