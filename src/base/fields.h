#pragma once

#include "base/text.h"
#include "kbench/fields.h"

namespace kbench {

std::string to_text(const Value& value);

// {"M=1", "K=1024"}
Names assignments(const Fields& fields);

}  // namespace kbench
