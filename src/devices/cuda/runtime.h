// Checked calls and owning handles for the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "base/errors.h"
#include "common/handle.h"
#include "kbench/cuda_check.h"

namespace kbench {

using EventHandle = Handle<cudaEvent_t, cudaEventDestroy>;
using GraphHandle = Handle<cudaGraph_t, cudaGraphDestroy>;
using GraphExecHandle = Handle<cudaGraphExec_t, cudaGraphExecDestroy>;

inline EventHandle make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "creating an event");
  return EventHandle(event);
}

// Waits for every stream, and reports a launch that failed without being checked.
inline void synchronize_device() {
  check(cudaGetLastError(), "launching a kernel");
  check(cudaDeviceSynchronize(), "waiting for the GPU");
}

}  // namespace kbench
