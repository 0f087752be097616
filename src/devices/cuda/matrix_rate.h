#pragma once

#include "harness/device.h"

namespace kbench {

// FLOPs a microsecond of cuBLASLt's best large product on random data.
double measure_matrix_rate(Device& device, DType dtype);

}  // namespace kbench
