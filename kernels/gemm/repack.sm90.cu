// Copies operands to rows of whole 16-byte words along K, through a square of shared memory so that a
// transposed one is read and written in whole lines. f32 is split into two bf16 parts on the way.
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "gemm/tuned.h"
#include "tile/hopper_sync.cuh"

namespace kb::gemm {
namespace {

constexpr int kSide = 64;
constexpr int kThreads = 256;

template <class In, class Out>
__device__ void repack_square(const Repack job, unsigned index) {
  const auto& [source, is_transposed, bf16_parts] = job;
  __shared__ In square[kSide][kSide + 1];  // by row, then by depth
  const Matrix& packed = bf16_parts.high;
  const auto squares_along = static_cast<unsigned>(ceil_div(packed.columns, kSide));
  const auto squares_down = static_cast<unsigned>(ceil_div(packed.rows, kSide));
  const int64_t first_depth = int64_t{index % squares_along} * kSide;
  const int64_t first_row = int64_t{index / squares_along % squares_down} * kSide;
  const int64_t matrix = index / squares_along / squares_down;
  const int along = static_cast<int>(threadIdx.x % kSide);
  const int first_line = static_cast<int>(threadIdx.x / kSide);

  const int64_t column = (is_transposed ? first_row : first_depth) + along;
#pragma unroll
  for (int step = 0; step < kSide; step += kThreads / kSide) {
    const int line = first_line + step;
    const int64_t row = (is_transposed ? first_depth : first_row) + line;
    In value{};
    if (row < source.rows && column < source.columns)
      value =
          __ldg(static_cast<const In*>(source.data) + (matrix * source.rows + row) * source.columns + column);
    square[is_transposed ? along : line][is_transposed ? line : along] = value;
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < kSide; step += kThreads / kSide) {
    const int line = first_line + step;
    if (first_row + line >= packed.rows || first_depth + along >= packed.columns) break;
    const int64_t offset = (matrix * packed.rows + first_row + line) * packed.pitch + first_depth + along;
    const Out high(square[line][along]);
    static_cast<Out*>(const_cast<void*>(packed.data))[offset] = high;
    if constexpr (!std::is_same_v<In, Out>)
      static_cast<Out*>(const_cast<void*>(bf16_parts.low.data))[offset] =
          Out(square[line][along] - float(high));
  }
}

template <class In, class Out>
__global__ void __launch_bounds__(kThreads)
    repack(const __grid_constant__ std::array<Repack, 2> jobs, unsigned squares_of_a) {
  hopper::let_next_kernel_start();
  const bool is_of_a = blockIdx.x < squares_of_a;
  repack_square<In, Out>(jobs[is_of_a ? 0 : 1], is_of_a ? blockIdx.x : blockIdx.x - squares_of_a);
}

unsigned count_squares(const Repack& job) {
  const Matrix& source = job.source;
  if (!job.is_needed()) return 0;
  return static_cast<unsigned>(source.count * ceil_div(source.rows, kSide) * ceil_div(source.columns, kSide));
}

}  // namespace

void launch_repack(const Repack& a, const Repack& b, Stream stream) {
  const size_t bytes = size_of(a.source.dtype);
  const auto kernel = a.bf16_parts.low.data != nullptr ? repack<float, bf16>
                      : bytes == 4                     ? repack<uint32_t, uint32_t>
                      : bytes == 2                     ? repack<uint16_t, uint16_t>
                                                       : repack<uint8_t, uint8_t>;
  launch_kernel(kernel, LaunchShape{count_squares(a) + count_squares(b), kThreads}, stream, std::array{a, b},
                count_squares(a));
}

}  // namespace kb::gemm
