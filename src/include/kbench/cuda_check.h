#pragma once

#include <cuda_runtime_api.h>

#include "kbench/errors.h"

namespace kb {

// Throws DeviceFault unless a CUDA call succeeded.
void check(cudaError_t status, const char* doing);

}  // namespace kb
