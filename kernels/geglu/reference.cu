// GEGLU as an eager framework runs it: one kernel for GELU and one for the product, both coalesced, with
// the activation stored in between. A thread takes a few elements, to keep several loads in flight.
#include "common/activations.cuh"
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "geglu/geglu.h"

namespace kb::geglu {
namespace {

constexpr int kPerThread = 4;

template <class Visit>
__device__ void for_each_owned(const Sizes& sizes, const Visit& visit) {
  const int64_t row = table_row();
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    const int64_t column = (int64_t{blockIdx.x} * kPerThread + i) * blockDim.x + threadIdx.x;
    if (row < sizes.rows && column < sizes.width)
      visit(i, row * 2 * sizes.width + column, row * sizes.width + column);
  }
}

template <class T>
__global__ void activate(Sizes sizes, const T* x, T* activated) {
  float gates[kPerThread] = {};
  for_each_owned(sizes, [&](int i, int64_t gate, int64_t) { gates[i] = float(x[gate]); });
  for_each_owned(sizes, [&](int i, int64_t, int64_t at) {
    activated[at] = T(sizes.tanh_form ? plain_gelu_tanh(gates[i]) : plain_gelu_erf(gates[i]));
  });
}

template <class T>
__global__ void multiply(Sizes sizes, const T* x, const T* activated, T* out) {
  T factors[kPerThread][2] = {};
  for_each_owned(sizes, [&](int i, int64_t gate, int64_t at) {
    factors[i][0] = activated[at];
    factors[i][1] = x[gate + sizes.width];
  });
  for_each_owned(
      sizes, [&](int i, int64_t, int64_t at) { out[at] = T(float(factors[i][0]) * float(factors[i][1])); });
}

}  // namespace

void launch_reference(const Sizes& sizes, const void* x, void* activated, void* out, Stream stream) {
  const LaunchShape shape = table_launch(ceil_div(int64_t{sizes.width}, kPerThread), sizes.rows);
  with_float_type(sizes.dtype, [&](auto element) {
    using T = decltype(element);
    launch_kernel(activate<T>, shape, stream, sizes, static_cast<const T*>(x), static_cast<T*>(activated));
    launch_kernel(multiply<T>, shape, stream, sizes, static_cast<const T*>(x),
                  static_cast<const T*>(activated), static_cast<T*>(out));
  });
}

}  // namespace kb::geglu
