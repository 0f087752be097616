// gemm: out (M,N) = a (M,K) * b (N,K)^T + bias, summed in fp32. e4m3 operands give a bf16 result.
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/plugin.h>

#ifndef TILE
#define TILE 16  // try: --define TILE=8,16,32
#endif

// A thread for each output, with square tiles in shared memory. Next step: tensor cores.
template <class In, class Out>
__global__ void gemm(const In* a, const In* b, const Out* bias, Out* out, int64_t m, int64_t n, int64_t k) {
  __shared__ float a_tile[TILE][TILE];
  __shared__ float b_tile[TILE][TILE + 1];
  const int64_t column_tiles = (n + TILE - 1) / TILE;
  const int64_t row = blockIdx.x / column_tiles * TILE + threadIdx.y;
  const int64_t first_column = blockIdx.x % column_tiles * TILE;
  float sum = 0;
  for (int64_t depth = threadIdx.x; depth - threadIdx.x < k; depth += TILE) {
    const int64_t b_row = first_column + threadIdx.y;
    a_tile[threadIdx.y][threadIdx.x] = row < m && depth < k ? float(a[row * k + depth]) : 0;
    b_tile[threadIdx.y][threadIdx.x] = b_row < n && depth < k ? float(b[b_row * k + depth]) : 0;
    __syncthreads();
    for (int i = 0; i < TILE; ++i) sum += a_tile[threadIdx.y][i] * b_tile[threadIdx.x][i];
    __syncthreads();
  }
  const int64_t column = first_column + threadIdx.x;
  if (row < m && column < n) out[row * n + column] = Out(bias == nullptr ? sum : sum + float(bias[column]));
}

template <class In, class Out>
void launch_as(const kb::Call& call) {
  const int64_t m = call.size("M");
  const int64_t n = call.size("N");
  gemm<<<(m + TILE - 1) / TILE*((n + TILE - 1) / TILE), dim3(TILE, TILE), 0, call.stream()>>>(
      call.tensor<In>("a"), call.tensor<In>("b"), call.optional<Out>("bias"), call.tensor<Out>("out"), m, n,
      call.size("K"));
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  if (call.choice("dtype") == "e4m3") return launch_as<kb::e4m3, kb::bf16>(call);
  if (call.choice("dtype") == "f16") return launch_as<kb::f16, kb::f16>(call);
  launch_as<kb::bf16, kb::bf16>(call);
}

KBENCH_IMPLEMENTATION(.kernel = "gemm", .launch = launch)
