#pragma once

#include "core/files.h"
#include "harness/expectation.h"

namespace kbench {

// <folder>/<kernel>.<shape>.<impl>.safetensors
Path dump_path(const Path& folder, const Case& spec);

// Saves the inputs, the first copy's results, and the oracle's as "expected.<name>". A state tensor's
// result is "new_<name>". Throws UsageError.
void dump_tensors(Device& device, const Rotation& rotation, const Expectation& expectation, const Case& spec,
                  const Path& path);

}  // namespace kbench
