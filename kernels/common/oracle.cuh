// The plain mathematics that oracles share.
#pragma once

#include <algorithm>

#include "kbench/for_each.cuh"

// Keeps a small array in a GPU's registers. Host compilers do not know the pragma.
#ifdef __CUDA_ARCH__
#define KB_UNROLL _Pragma("unroll")
#define KB_DO_NOT_UNROLL _Pragma("unroll 1")
#else
#define KB_UNROLL
#define KB_DO_NOT_UNROLL
#endif

namespace kb::oracle {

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

}  // namespace kb::oracle
