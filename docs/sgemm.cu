// An SGEMM in four steps, chosen by --define STEP=1,2,3,4. tutorial.md walks through them.
#include <kbench/kbench.h>

#ifndef STEP
#define STEP 1
#endif

// out (m,n) = a (m,k) * b (k,n)
struct Gemm {
  const float* a;
  const float* b;
  float* out;
  int m, n, k;
};

// Steps 1 and 2: a thread for each result. They differ only in which way a warp lies.
__global__ void one_by_one(Gemm p) {
  const unsigned row = blockIdx.y * 32 + (STEP == 1 ? threadIdx.x : threadIdx.y);
  const unsigned column = blockIdx.x * 32 + (STEP == 1 ? threadIdx.y : threadIdx.x);
  float sum = 0;
  for (int i = 0; i < p.k; ++i) sum += p.a[row * p.k + i] * p.b[i * p.n + column];
  p.out[row * p.n + column] = sum;
}

// Step 3: a block shares tiles of both operands.
__global__ void shared_tiles(Gemm p) {
  __shared__ float a[32][32];
  __shared__ float b[32][32];
  const unsigned row = blockIdx.y * 32 + threadIdx.y;
  const unsigned column = blockIdx.x * 32 + threadIdx.x;
  float sum = 0;
  for (int first = 0; first < p.k; first += 32) {
    a[threadIdx.y][threadIdx.x] = p.a[row * p.k + first + threadIdx.x];
    b[threadIdx.y][threadIdx.x] = p.b[(first + threadIdx.y) * p.n + column];
    __syncthreads();
    for (int i = 0; i < 32; ++i) sum += a[threadIdx.y][i] * b[i][threadIdx.x];
    __syncthreads();
  }
  p.out[row * p.n + column] = sum;
}

__device__ float4& four(float* first) { return *reinterpret_cast<float4*>(first); }
__device__ float4 four(const float* first) { return *reinterpret_cast<const float4*>(first); }

// Step 4: of a 128x128 tile, each thread keeps 8x8 results in registers, as four squares 64 apart.
__global__ void __launch_bounds__(256, 2) register_tiles(Gemm p) {
  __shared__ __align__(16) float a[8][128 + 4];  // transposed, and padded against bank conflicts
  __shared__ __align__(16) float b[8][128];
  const unsigned t = threadIdx.x;
  const float* own_a = p.a + size_t{blockIdx.y * 128 + t / 2} * p.k + size_t{t % 2} * 4;
  const float* own_b = p.b + size_t{t / 32} * p.n + size_t{blockIdx.x} * 128 + size_t{t % 32} * 4;
  const unsigned own_row = t / 16 * 4;
  const unsigned own_column = t % 16 * 4;
  __align__(16) float sums[8][8] = {};
  float4 next_a = four(own_a);
  float4 next_b = four(own_b);
  for (int next = 8; next <= p.k; next += 8) {
    const float parts[] = {next_a.x, next_a.y, next_a.z, next_a.w};
    for (int i = 0; i < 4; ++i) a[t % 2 * 4 + i][t / 2] = parts[i];
    four(&b[t / 32][size_t{t % 32} * 4]) = next_b;
    __syncthreads();
    if (next < p.k) next_a = four(own_a + next), next_b = four(own_b + int64_t{next} * p.n);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      __align__(16) float down[8];
      __align__(16) float across[8];
      four(down) = four(&a[i][own_row]), four(down + 4) = four(&a[i][own_row + 64]);
      four(across) = four(&b[i][own_column]), four(across + 4) = four(&b[i][own_column + 64]);
#pragma unroll
      for (int j = 0; j < 64; ++j) sums[j / 8][j % 8] += down[j / 8] * across[j % 8];
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    float* out = p.out + size_t{blockIdx.y * 128 + own_row + i / 4 * 64 + i % 4} * p.n +
                 size_t{blockIdx.x} * 128 + own_column;
    four(out) = four(sums[i]), four(out + 64) = four(sums[i] + 4);
  }
}

kb::Reason supports(const kb::Call& call) {
  const bool is_plain = call.choice("dtype") == "f32" && call.choice("layout") == "nn" &&
                        !call.flag("bias") && call.size("batch") == 1;
  const bool is_whole_tiles = (call.size("M") | call.size("N") | call.size("K")) % 128 == 0;
  return is_plain && is_whole_tiles ? "" : "takes dtype=f32 layout=nn, in multiples of 128";
}

void launch(const kb::Call& call) {
  const kb::Dims& dims = call.dims();
  const Gemm p{call.tensor<float>("a"), call.tensor<float>("b"), call.tensor<float>("out"),
               dims.as_int("M"),        dims.as_int("N"),        dims.as_int("K")};
  if (STEP == 4) return register_tiles<<<dim3(p.n / 128, p.m / 128), 256, 0, call.stream()>>>(p);
  (STEP == 3 ? shared_tiles : one_by_one)<<<dim3(p.n / 32, p.m / 32), dim3(32, 32), 0, call.stream()>>>(p);
}

KBENCH_IMPLEMENTATION(.kernel = "gemm", .launch = launch, .supports = supports)
