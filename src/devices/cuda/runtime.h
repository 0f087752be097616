// Checked calls and owning handles for the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "core/errors.h"

namespace kbench {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch check would report it again
  throw DeviceFault(cudaGetErrorString(status), " (", cudaGetErrorName(status), ", ", doing, ")");
}

template <auto Destroy>
struct DestroyWith {
  template <class T>
  void operator()(T* handle) const {
    Destroy(handle);
  }
};

template <class Pointer, auto Destroy>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, DestroyWith<Destroy>>;

using StreamHandle = Handle<cudaStream_t, cudaStreamDestroy>;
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
