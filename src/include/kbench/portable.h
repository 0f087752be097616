#pragma once

// Marks code that runs on both the host and the GPU, without pulling CUDA into host-only targets.
#ifdef __CUDACC__
#define KB_HD __host__ __device__
#else
#define KB_HD
#endif

struct CUstream_st;

namespace kbench {

using Stream = CUstream_st*;  // the same type as cudaStream_t

template <class A, class B>
KB_HD constexpr A ceil_div(A value, B divisor) {
  return (value + static_cast<A>(divisor) - 1) / static_cast<A>(divisor);
}

template <class A, class B>
KB_HD constexpr A round_up(A value, B multiple) {
  return ceil_div(value, multiple) * static_cast<A>(multiple);
}

}  // namespace kbench
