// The driver's own functions, found through the runtime so that nothing links libcuda.
#pragma once

#include <cuda.h>

#include "devices/cuda/runtime.h"

namespace kbench {

// As it was in CUDA `version`. False if it fails, or the driver is too old to have it.
template <class... Arguments>
bool call_driver(const char* name, unsigned version, Arguments... arguments) {
  void* function = nullptr;
  if (cudaGetDriverEntryPointByVersion(name, &function, version, cudaEnableDefault) != cudaSuccess)
    cudaGetLastError();
  return function != nullptr &&
         reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...) == CUDA_SUCCESS;
}

}  // namespace kbench
