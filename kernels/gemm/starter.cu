// gemm: out (M,N) = a * b + bias, for each matrix of a batch. e4m3 operands give bf16, and i8 give i32.
//   layout tn: a (M,K), b (N,K)     nn: a (M,K), b (K,N)     nt: a (K,M), b (K,N)
// Check and time it with: kbench --artifact this_file.cu
// For SGEMM as tutorials have it, add: --dims M=4096 N=4096 K=4096 dtype=f32 layout=nn
#include <kbench/kbench.h>

#ifndef TILE
#define TILE 16  // try: --define TILE=8,16,32
#endif

// One operand. `outer` counts along M for a, and along N for b.
template <class T>
struct Operand {
  const T* data;
  int64_t outers, k;
  bool k_is_first;
  const float* scales;  // with scaling=block: one for each 128 of K, and each `outers_per_scale`
  int64_t outers_per_scale;

  template <class Sum>
  __device__ Sum at(int64_t matrix, int64_t outer, int64_t depth) const {
    if (outer >= outers || depth >= k) return 0;
    const T value = data[matrix * outers * k + (k_is_first ? depth * outers + outer : outer * k + depth)];
    if (scales == nullptr) return Sum(value);
    return Sum(float(value) * scales[outer / outers_per_scale * ((k + 127) / 128) + depth / 128]);
  }
};

// A thread for each output, with square tiles in shared memory. Next steps: several outputs a thread, then
// tensor cores.
template <class In, class Sum, class Out>
__global__ void gemm(Operand<In> a, Operand<In> b, const Out* bias, Out* out) {
  __shared__ Sum a_tile[TILE][TILE + 1];
  __shared__ Sum b_tile[TILE][TILE + 1];
  const int64_t m = a.outers, n = b.outers;
  const int64_t row_tiles = (m + TILE - 1) / TILE, column_tiles = (n + TILE - 1) / TILE;
  const int64_t matrix = blockIdx.x / (row_tiles * column_tiles);
  const int64_t first_row = blockIdx.x / column_tiles % row_tiles * TILE;
  const int64_t first_column = blockIdx.x % column_tiles * TILE;
  // Neighbouring threads load neighbouring addresses, whichever way an operand lies.
  const auto load = [&](Sum(&tile)[TILE][TILE + 1], const Operand<In>& operand, int64_t first,
                        int64_t depth) {
    const unsigned outer = operand.k_is_first ? threadIdx.x : threadIdx.y;
    const unsigned step = operand.k_is_first ? threadIdx.y : threadIdx.x;
    tile[outer][step] = operand.template at<Sum>(matrix, first + outer, depth + step);
  };
  Sum sum = 0;
  for (int64_t depth = 0; depth < a.k; depth += TILE) {
    load(a_tile, a, first_row, depth);
    load(b_tile, b, first_column, depth);
    __syncthreads();
    for (int i = 0; i < TILE; ++i) sum += a_tile[threadIdx.y][i] * b_tile[threadIdx.x][i];
    __syncthreads();
  }
  const int64_t row = first_row + threadIdx.y, column = first_column + threadIdx.x;
  if (row < m && column < n)
    out[(matrix * m + row) * n + column] = Out(bias == nullptr ? sum : sum + Sum(bias[column]));
}

template <class In, class Sum, class Out>
void launch_as(const kb::Call& call) {
  const int64_t m = call.size("M"), n = call.size("N"), k = call.size("K");
  const Operand<In> a{
      call.tensor<In>("a"), m, k, call.choice("layout") == "nt", call.optional<float>("a_scales"), 1};
  const Operand<In> b{
      call.tensor<In>("b"), n, k, call.choice("layout") != "tn", call.optional<float>("b_scales"), 128};
  const int64_t tiles = call.size("batch") * kb::ceil_div(m, TILE) * kb::ceil_div(n, TILE);
  gemm<In, Sum><<<tiles, dim3(TILE, TILE), 0, call.stream()>>>(a, b, call.optional<Out>("bias"),
                                                               call.tensor<Out>("out"));
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  const kb::DType dtype = call.dtype("a");
  if (dtype == kb::DType::f32) return launch_as<float, float, float>(call);
  if (dtype == kb::DType::i8) return launch_as<int8_t, int, int>(call);
  if (dtype == kb::DType::e4m3) return launch_as<kb::e4m3, float, kb::bf16>(call);
  if (dtype == kb::DType::f16) return launch_as<kb::f16, float, kb::f16>(call);
  launch_as<kb::bf16, float, kb::bf16>(call);
}

KBENCH_IMPLEMENTATION(.kernel = "gemm", .launch = launch)
