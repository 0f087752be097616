// The backward pass of a Python kernel. Python describes each pass as one more shape of the problem, in which
// cotangents are inputs and gradients are outputs, so the usual checks apply.
#pragma once

#include "harness/bench.h"

namespace kbench {

// For a forward row. Does nothing unless the kernel's plan has put `gradients` in the row's details.
// Throws CheckFailure.
void check_gradients(Device& device, const BenchSpec& spec, const Implementation& kernel,
                     const Announce& announce, Row& row);

// For a row of another pass: checks the gradients as above, and returns the dimensions that stand for the
// pass. Throws CheckFailure or Unsupported.
Dims enter_backward_pass(Device& device, const BenchSpec& spec, const Implementation& kernel,
                         const Announce& announce, Row& row);

}  // namespace kbench
