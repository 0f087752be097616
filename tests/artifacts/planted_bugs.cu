// A tiled f32 GEMM with one bug in it, chosen by --define BUG=name.
#include <kbench/kbench.h>

#ifndef BUG
#define BUG none
#endif

namespace {

enum class Bug {
  none,
  unwritten_tail,
  transposed_tile,
  off_by_one,
  missing_scale,
  missing_barrier,
  too_many_threads,
  reads_output,
  dropped_k_tail,
  last_column
};
constexpr Bug kBug = Bug::BUG;
constexpr int kTile = 32;

// Works on twice `a`, so that it has a scale to forget.
__global__ void multiply(const float* a, const float* b, float* out, int m, int n, int k) {
  __shared__ float a_tile[kTile][kTile + 1];
  __shared__ float b_tile[kTile][kTile + 1];
  const int x = static_cast<int>(threadIdx.x);
  const int y = static_cast<int>(threadIdx.y);
  const int first_row = static_cast<int>(blockIdx.y) * kTile;
  const int first_column = static_cast<int>(blockIdx.x) * kTile;
  const int b_row = first_column + y + (kBug == Bug::off_by_one ? 1 : 0);
  float sum = 0;
  for (int depth = 0; depth < (kBug == Bug::dropped_k_tail ? k - k % kTile : k); depth += kTile) {
    a_tile[y][x] = first_row + y < m && depth + x < k ? 2 * a[(first_row + y) * k + depth + x] : 0;
    b_tile[y][x] = b_row < n && depth + x < k ? b[b_row * k + depth + x] : 0;
    __syncthreads();
    for (int i = 0; i < kTile; ++i)
      sum += kBug == Bug::transposed_tile ? a_tile[x][i] * b_tile[y][i] : a_tile[y][i] * b_tile[x][i];
    if (kBug != Bug::missing_barrier) __syncthreads();
  }
  if (first_row + y >= m || first_column + x >= n) return;
  float& result = out[(first_row + y) * n + first_column + x];
  if (kBug == Bug::last_column && x == kTile - 1) sum += 1;
  result = (kBug == Bug::missing_scale ? sum : sum / 2) + (kBug == Bug::reads_output ? result : 0);
}

void launch(const kb::Call& call) {
  const int m = call.dims().as_int("M");
  const int n = call.dims().as_int("N");
  const dim3 grid(kb::ceil_div(n, kTile), kBug == Bug::unwritten_tail ? m / kTile : kb::ceil_div(m, kTile));
  const dim3 block(kTile, kBug == Bug::too_many_threads ? 2 * kTile : kTile);
  multiply<<<grid, block, 0, call.stream()>>>(call.tensor<float>("a"), call.tensor<float>("b"),
                                              call.tensor<float>("out"), m, n, call.dims().as_int("K"));
}

}  // namespace

KBENCH_IMPLEMENTATION(.kernel = "gemm", .launch = launch)
