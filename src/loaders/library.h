#pragma once

#include "loaders/declared.h"

namespace kbench {

// Opens the private copy of a built library, which is never unloaded. `original` is where it was copied from.
// Throws UsageError.
Exports open_library(const std::string& copy, const std::string& original);

// "add --nvcc-flag=-lcudnn"
std::string advice_on_undefined(const std::string& symbol);

}  // namespace kbench
