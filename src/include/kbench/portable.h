#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

// Marks code that runs on both the host and the GPU, without pulling CUDA into host-only targets.
#ifdef __CUDACC__
#define KB_HD __host__ __device__
#else
#define KB_HD
#endif

// For what oracles call from many places. Inlined, it would double their compile time.
#ifdef __CUDA_ARCH__
#define KB_OUT_OF_LINE __noinline__
#else
#define KB_OUT_OF_LINE
#endif

// The API's functions are defined in kbench/detail. kbench links them ready-built, which spares every kernel
// their compile. Any other build, and one that changes the standard library's layouts, gets them inline.
#if defined(KBENCH_PREBUILT_API) && _GLIBCXX_USE_CXX11_ABI && !defined(_GLIBCXX_DEBUG)
#define KB_DEFINITION
#else
#define KB_DEFINITION inline
#define KB_DEFINITIONS_ARE_INLINE
#endif

struct CUstream_st;

namespace kb {

using Stream = CUstream_st*;  // the same type as cudaStream_t

// Enqueues one call on its stream, and does nothing else. This is all that is timed.
using Launch = std::function<void()>;

// Every dimension fits an int, so kernels need 64 bits only for products.
constexpr int64_t kMaxSize = (int64_t{1} << 31) - 1;

template <class A, class B>
KB_HD constexpr A ceil_div(A value, B divisor) {
  return (value + static_cast<A>(divisor) - 1) / static_cast<A>(divisor);
}

template <class A, class B>
KB_HD constexpr A round_up(A value, B multiple) {
  return ceil_div(value, multiple) * static_cast<A>(multiple);
}

}  // namespace kb
