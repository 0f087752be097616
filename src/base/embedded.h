#pragma once

#include <string_view>

namespace kbench {

// A file of the source tree that the build put in the binary, such as "shapes/geglu.json". Empty if none.
std::string_view embedded_file(std::string_view path);

std::string_view version();
std::string_view commit();

}  // namespace kbench
