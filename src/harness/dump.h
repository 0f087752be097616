#pragma once

#include "harness/bench.h"

namespace kbench {

// Saves the kernel's first call, be it right or wrong, as <folder>/<kernel>.<shape>.<impl>.safetensors: the
// inputs, the results, and the oracle's as "expected.<name>". A state tensor's result is "new_<name>". Throws
// UsageError.
void dump_first_call(Bench& bench, const Case& spec);

// Of its file in the --dump folder.
std::string dump_name(const Case& spec);

}  // namespace kbench
