#pragma once

#include "harness/expectation.h"

namespace kbench {

// Checks a rotation after `calls` calls, counted from a reset: guard bands, inputs, and every written
// tensor of every copy that was called, within the limits of `problem`. Throws CheckFailure.
ErrorSummary verify(Device& device, const Problem& problem, const Rotation& rotation,
                    Expectation& expectation, int64_t calls);

}  // namespace kbench
