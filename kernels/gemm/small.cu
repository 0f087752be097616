// A GEMM on the CUDA cores, bound by the latency of a launch and a load. It reads operands of any layout
// and alignment where they lie, so it ends before the tensor cores' copy of them would.
#include <cmath>

#include "common/launch.cuh"
#include "common/pack.cuh"
#include "gemm/tuned.h"

namespace kb::gemm {
namespace {

constexpr int kSide = 16;    // of a block's outputs, one for each thread
constexpr int kDepth = 128;  // of K in one pass
constexpr int kThreads = kSide * kSide;
constexpr int kLoads = kSide * kDepth / kThreads;

template <class Accumulator>
struct alignas(16) Four {
  Accumulator values[4];
};

// kSide rows of one operand. Neighbouring threads load neighbouring elements.
template <class In>
struct Panel {
  const In* matrix;
  int rows;
  int k;
  bool is_transposed;
  int first_row;

  __device__ int row_of(int load) const { return is_transposed ? item(load) % kSide : item(load) / kDepth; }
  __device__ int depth_of(int load) const { return is_transposed ? item(load) / kSide : item(load) % kDepth; }
  __device__ static unsigned item(int load) { return load * kThreads + threadIdx.x; }

  __device__ In fetch(int load, int first_depth) const {
    const int64_t row = first_row + row_of(load);
    const int64_t depth = first_depth + depth_of(load);
    return row < rows && depth < k ? matrix[is_transposed ? depth * rows + row : row * k + depth] : In{};
  }
};

template <class In, class Accumulator, class Out>
__global__ void __launch_bounds__(kThreads) multiply_small(Sizes sizes, Tensors tensors) {
  __shared__ Four<Accumulator> staged[2][kSide]
                                     [kDepth / 4 + 1];  // padded, so that eight rows miss each other's banks
  const int64_t matrix = blockIdx.z;
  const Panel<In> panels[2] = {{static_cast<const In*>(tensors.a) + matrix * sizes.m * sizes.k, sizes.m,
                                sizes.k, sizes.a_is_k_by_m(), static_cast<int>(blockIdx.y) * kSide},
                               {static_cast<const In*>(tensors.b) + matrix * sizes.n * sizes.k, sizes.n,
                                sizes.k, sizes.b_is_k_by_n(), static_cast<int>(blockIdx.x) * kSide}};
  const int own_row = static_cast<int>(threadIdx.x / kSide);
  const int own_column = static_cast<int>(threadIdx.x % kSide);
  const int row = panels[0].first_row + own_row;
  const int column = panels[1].first_row + own_column;
  const bool has_bias = tensors.bias != nullptr && column < sizes.n;
  const Out bias = has_bias ? static_cast<const Out*>(tensors.bias)[column] : Out{};

  Accumulator accumulators[4] = {};
  for (int first_depth = 0; first_depth < sizes.k; first_depth += kDepth) {
    In loaded[2 * kLoads];
#pragma unroll
    for (int i = 0; i < 2 * kLoads; ++i) loaded[i] = panels[i / kLoads].fetch(i % kLoads, first_depth);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2 * kLoads; ++i) {
      const int depth = panels[i / kLoads].depth_of(i % kLoads);
      staged[i / kLoads][panels[i / kLoads].row_of(i % kLoads)][depth / 4].values[depth % 4] =
          Accumulator(loaded[i]);  // NOLINT(bugprone-signed-char-misuse): i8 operands are signed numbers
    }
    __syncthreads();
    const int fours = ceil_div(min(kDepth, sizes.k - first_depth), 4);
#pragma unroll 4
    for (int four = 0; four < fours; ++four) {
      const Four<Accumulator> a = staged[0][own_row][four];
      const Four<Accumulator> b = staged[1][own_column][four];
#pragma unroll
      for (int i = 0; i < 4; ++i) accumulators[i] += a.values[i] * b.values[i];
    }
  }
  if (row < sizes.m && column < sizes.n) {
    static_cast<Out*>(tensors.out)[(matrix * sizes.m + row) * sizes.n + column] =
        Out((accumulators[0] + accumulators[1]) + (accumulators[2] + accumulators[3]) + Accumulator(bias));
  }
}

}  // namespace

bool suits_cuda_cores(const Sizes& sizes, int multiprocessors) {
  // On an H100, a third pass ends later than a copy and the tensor cores.
  constexpr int kMaxPassesOfAnSm = 2;
  const double blocks =
      1.0 * sizes.batch * ceil_div(int64_t{sizes.m}, kSide) * ceil_div(int64_t{sizes.n}, kSide);
  const double passes = std::ceil(blocks / multiprocessors) * ceil_div(int64_t{sizes.k}, kDepth);
  return repacked_bytes(sizes) > 0 && passes <= kMaxPassesOfAnSm;
}

void launch_small(const Sizes& sizes, const Tensors& tensors, Stream stream) {
  const auto kernel = sizes.dtype == DType::i8     ? multiply_small<int8_t, int, int>
                      : sizes.dtype == DType::e4m3 ? multiply_small<e4m3, float, bf16>
                      : sizes.dtype == DType::bf16 ? multiply_small<bf16, float, bf16>
                      : sizes.dtype == DType::f16  ? multiply_small<__half, float, __half>
                                                   : multiply_small<float, float, float>;
  const dim3 grid(ceil_div(sizes.n, kSide), ceil_div(sizes.m, kSide), sizes.batch);
  launch_kernel(kernel, LaunchShape{grid, kThreads}, stream, sizes, tensors);
}

}  // namespace kb::gemm
