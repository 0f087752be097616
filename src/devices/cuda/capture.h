#pragma once

#include "core/implementation.h"
#include "cuda/runtime.h"

namespace kbench {

struct CapturedCalls {
  GraphHandle graph;
  size_t nodes = 0;
  // A call asked to start before the one ahead of it had ended. In `graph` it no longer can.
  bool calls_overlapped = false;
};

// Captures call i = launches[i % size] for i below `calls`. Throws CheckFailure if they cannot be captured.
CapturedCalls capture_calls(Stream stream, const std::vector<Launch>& launches, int64_t calls);

}  // namespace kbench
