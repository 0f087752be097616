// The one loop that oracles and generators are written with. It runs wherever the call's tensors are.
#pragma once

#include "kbench/call.h"
#include "kbench/cuda_check.h"

#define KB_LAMBDA __host__ __device__

namespace kb {

template <class Body>
__global__ void for_each_kernel(int64_t count, Body body) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) body(i);
}

// Calls a `[=] KB_LAMBDA(int64_t i)` for each i below `count`, in any order. One loop ends before the next
// starts.
template <class Body>
void for_each(const Call& call, int64_t count, const Body& body) {
  if (call.stream() == nullptr) {
    for (int64_t i = 0; i < count; ++i) body(i);
    return;
  }
  constexpr int kThreads = 128;
  constexpr int64_t kMaxBlocks = 1 << 20;
  const auto blocks = static_cast<unsigned>(count < 1 ? 1 : std::min(ceil_div(count, kThreads), kMaxBlocks));
  for_each_kernel<<<blocks, kThreads, 0, call.stream()>>>(count, body);
  check(cudaGetLastError(), "launching for_each");
}

// Waits for the loops so far, and reads one value that they wrote.
template <class T>
T fetch(const Call& call, const T* value) {
  if (call.stream() == nullptr) return *value;
  T result{};
  check(cudaMemcpyAsync(&result, value, sizeof result, cudaMemcpyDeviceToHost, call.stream()),
        "reading a result");
  check(cudaStreamSynchronize(call.stream()), "reading a result");
  return result;
}

}  // namespace kb
