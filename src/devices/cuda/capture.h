#pragma once

#include "devices/cuda/runtime.h"
#include "harness/device.h"

namespace kbench {

struct CapturedCalls {
  GraphHandle graph;
  size_t nodes = 0;
  int64_t empty_calls = 0;
  // A call asked to start before the one ahead of it had ended. In `graph` it no longer can.
  bool calls_overlapped = false;
};

// Captures call i = launches[i % size] for i below `calls`. Throws Unsupported if they cannot be captured.
CapturedCalls capture_calls(Stream stream, const std::vector<Launch>& launches, int64_t calls);

// Device::try_capture, for a GPU.
Capture try_capturing(Stream stream, const Launch& launch);

}  // namespace kbench
