#pragma once

#include "harness/device.h"

namespace kbench {

// As Device::allocate_fenced, through the driver's virtual memory calls.
FencedBuffer map_between_fences(size_t bytes, int ordinal);

}  // namespace kbench
