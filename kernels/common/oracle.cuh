// What an oracle is written with: one loop that runs on the GPU or the host, and plain mathematics.
#pragma once

#include <algorithm>

#include "core/family.h"
#include "cuda/runtime.h"

// Keeps a small array in a GPU's registers. Host compilers do not know the pragma.
#ifdef __CUDA_ARCH__
#define KB_UNROLL _Pragma("unroll")
#else
#define KB_UNROLL
#endif

namespace kbench::oracle {

template <class Body>
__global__ void for_each_kernel(int64_t count, Body body) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) body(i);
}

// Calls body(i) for each i below `count`, in any order. One loop ends before the next starts.
template <class Body>
void for_each(const Evaluation& evaluation, int64_t count, const Body& body) {
  if (!evaluation.device.is_gpu) {
    for (int64_t i = 0; i < count; ++i) body(i);
    return;
  }
  constexpr int kThreads = 128;
  const auto blocks = static_cast<unsigned>(std::clamp<int64_t>(ceil_div(count, kThreads), 1, 1 << 20));
  for_each_kernel<<<blocks, kThreads, 0, evaluation.stream>>>(count, body);
  check(cudaGetLastError(), "launching the oracle");
}

// Waits for the loops so far, and reads one value that they wrote.
template <class Real>
Real fetch(const Evaluation& evaluation, const Real* value) {
  if (!evaluation.device.is_gpu) return *value;
  Real result = 0;
  check(cudaMemcpyAsync(&result, value, sizeof result, cudaMemcpyDeviceToHost, evaluation.stream),
        "reading a result");
  check(cudaStreamSynchronize(evaluation.stream), "reading a result");
  return result;
}

template <class Real>
KB_HD Real gelu_erf(Real x) {
  return Real(0.5) * x * std::erfc(x * Real(-0.70710678118654752440));
}

// 0.5 x (1 + tanh u) as x / (1 + exp(-2u)), which keeps its precision in the negative tail.
template <class Real>
KB_HD Real gelu_tanh(Real x) {
  const Real u = Real(0.79788456080286535588) * (x + Real(0.044715) * x * x * x);
  return x / (1 + std::exp(-2 * u));
}

}  // namespace kbench::oracle
