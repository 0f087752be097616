#pragma once

#include <string>

namespace kbench {

// A kernel's name without its return type, its parameters, or kbench's own namespaces.
std::string readable_name(const char* symbol);

}  // namespace kbench
