// Copies an operand to rows of whole 16-byte words along K, through a square of shared memory so that a
// transposed one is read and written in whole lines. f32 is split into two bf16 parts on the way.
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "gemm/tuned.h"

namespace kb::gemm {
namespace {

constexpr int kSide = 64;
constexpr int kThreads = 256;

template <class In, class Out>
__global__ void __launch_bounds__(kThreads) repack(Matrix source, bool is_transposed, Planes planes) {
  __shared__ In square[kSide][kSide + 1];  // by row, then by depth
  const Matrix& packed = planes.high;
  const auto squares_along = static_cast<unsigned>(ceil_div(packed.columns, kSide));
  const auto squares_down = static_cast<unsigned>(ceil_div(packed.rows, kSide));
  const int64_t first_depth = int64_t{blockIdx.x % squares_along} * kSide;
  const int64_t first_row = int64_t{blockIdx.x / squares_along % squares_down} * kSide;
  const int64_t matrix = blockIdx.x / squares_along / squares_down;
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
      static_cast<Out*>(const_cast<void*>(planes.low.data))[offset] = Out(square[line][along] - float(high));
  }
}

}  // namespace

void launch_repack(const Matrix& source, bool is_transposed, const Planes& planes, Stream stream) {
  const size_t bytes = size_of(source.dtype);
  const auto kernel = planes.low.data != nullptr ? repack<float, bf16>
                      : bytes == 4               ? repack<uint32_t, uint32_t>
                      : bytes == 2               ? repack<uint16_t, uint16_t>
                                                 : repack<uint8_t, uint8_t>;
  const auto squares =
      static_cast<unsigned>(source.count * ceil_div(source.rows, kSide) * ceil_div(source.columns, kSide));
  launch_kernel(kernel, LaunchShape{squares, kThreads}, stream, source, is_transposed, planes);
}

}  // namespace kb::gemm
