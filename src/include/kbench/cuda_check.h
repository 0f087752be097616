#pragma once

#include <cuda_runtime_api.h>

#include "kbench/errors.h"

namespace kb {

// Throws DeviceFault unless a CUDA call succeeded.
inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch check would report it again
  throw DeviceFault(cudaGetErrorString(status), " (", cudaGetErrorName(status), ", ", doing, ")");
}

}  // namespace kb
