#pragma once

#include <nlohmann/json.hpp>

#include "base/fields.h"
#include "base/json_fwd.h"

namespace kbench {

constexpr size_t kMaxJsonDepth = 16;
constexpr size_t kMaxJsonKeys = 20'000;

// Allows comments. Refuses repeated keys, deep nesting and huge objects with a UsageError.
Json parse_json(std::string_view text, size_t most_keys = kMaxJsonKeys);
// Bytes that are not UTF-8 become U+FFFD, so that writing cannot fail on a user's name.
std::string dump_json(const Json& json, int indent = -1);

// JSON has no NaN or infinity, so such fields are left out.
Json fields_to_json(const Fields& fields);
Fields fields_from_json(const Json& object);

}  // namespace kbench
