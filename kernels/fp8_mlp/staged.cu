// The element-wise stages that the staged implementations run between and after their GEMMs.
#include "common/activations.cuh"
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "fp8_mlp/fp8_mlp.h"

namespace kb::fp8_mlp {
namespace {

constexpr int kPerThread = 4;

// result = finish(rows + bias), element by element.
template <class Out, class Finish>
__device__ void add_bias_then(const bf16* rows, const bf16* bias, int count, int width, Out* result,
                              const Finish& finish) {
  const int64_t column = int64_t{table_column()} * kPerThread;
  if (column >= width || table_row() >= count) return;
  const int64_t at = table_row() * width + column;
  const auto sums = Pack<bf16, kPerThread>::load(rows + at);
  const auto biases = Pack<bf16, kPerThread>::load(bias + column);
  float values[kPerThread];
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) values[i] = finish(sums[i] + biases[i]);
  Pack<Out, kPerThread>::from(values).store(result + at);
}

__global__ void activate(Sizes sizes, Tensors tensors, const bf16* product, e4m3* hidden) {
  const float scale = __ldg(tensors.s_hidden);
  add_bias_then(product, tensors.b_up, sizes.m, sizes.h, hidden,
                [=](float x) { return plain_gelu_tanh(x) / scale; });
}

__global__ void add_bias(Sizes sizes, Tensors tensors) {
  add_bias_then(tensors.out, tensors.b_down, sizes.m, sizes.n, tensors.out, [](float x) { return x; });
}

__global__ void invert(const float* value, float* reciprocal) { *reciprocal = 1 / *value; }

LaunchShape rows_launch(int rows, int width) { return table_launch(width / kPerThread, rows); }

}  // namespace

void launch_activate(const Sizes& sizes, const Tensors& tensors, const void* product, void* hidden,
                     Stream stream) {
  launch_kernel(activate, rows_launch(sizes.m, sizes.h), stream, sizes, tensors,
                static_cast<const bf16*>(product), static_cast<e4m3*>(hidden));
}

void launch_add_bias(const Sizes& sizes, const Tensors& tensors, Stream stream) {
  launch_kernel(add_bias, rows_launch(sizes.m, sizes.n), stream, sizes, tensors);
}

void launch_reciprocal(const float* value, float* reciprocal, Stream stream) {
  launch_kernel(invert, {1, 1}, stream, value, reciprocal);
}

}  // namespace kb::fp8_mlp
