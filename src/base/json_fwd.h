// For headers that only name JSON. The whole library takes seconds to compile.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace kbench {

using Json = nlohmann::ordered_json;

}  // namespace kbench
