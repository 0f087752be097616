// Pieces of a plain bf16 GEMM without bias, a thread for each output.
#pragma once
#include <kbench/kbench.h>

constexpr int kSlices = 4;

struct Gemm {
  const kb::bf16 *a, *b;
  kb::bf16* out;
  int64_t m, n, k;

  explicit Gemm(const kb::Call& call)
      : a(call.tensor<kb::bf16>("a")),
        b(call.tensor<kb::bf16>("b")),
        out(call.tensor<kb::bf16>("out")),
        m(call.size("M")),
        n(call.size("N")),
        k(call.size("K")) {}

  __host__ __device__ int64_t count() const { return m * n; }
  unsigned blocks() const { return (count() + 255) / 256; }
  __device__ float left(int64_t i, int64_t d) const { return a[i / n * k + d]; }
  __device__ float right(int64_t i, int64_t d) const { return b[i % n * k + d]; }
  __device__ float dot(int64_t i, int64_t first, int64_t end) const {
    float sum = 0;
    for (int64_t d = first; d < end && d < k; ++d) sum += left(i, d) * right(i, d);
    return sum;
  }
  __device__ float slice(int64_t i, int s) const { return dot(i, k * s / kSlices, k * (s + 1) / kSlices); }
};

__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

inline size_t sum_bytes(const kb::Call& call) { return sizeof(float) * call.size("M") * call.size("N"); }

__global__ void add_slices(Gemm g, float* sums) {
  if (const int64_t i = thread_index(); i < g.count()) atomicAdd(sums + i, g.slice(i, blockIdx.y));
}

__global__ void round_sums(Gemm g, const float* sums) {
  if (const int64_t i = thread_index(); i < g.count()) g.out[i] = kb::bf16(sums[i]);
}

inline void split_k(const Gemm& g, float* sums, cudaStream_t stream) {
  cudaMemsetAsync(sums, 0, sizeof(float) * g.count(), stream);
  add_slices<<<dim3(g.blocks(), kSlices), 256, 0, stream>>>(g, sums);
  round_sums<<<g.blocks(), 256, 0, stream>>>(g, sums);
}
