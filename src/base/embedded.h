#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kbench {

// A file of the source tree that the build put in the binary, such as "shapes/geglu.json". Empty if none.
std::string_view embedded_file(std::string_view path);

// Those of the embedded files whose paths start with `prefix`.
std::vector<std::string> embedded_paths(std::string_view prefix);

// The bytes of the static library that defines the public API's functions.
std::string_view prebuilt_api();

std::string_view version();
std::string_view commit();

}  // namespace kbench
