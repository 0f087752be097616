// A correct bf16 GEGLU (erf form), for the cases that differ only in how it is launched.
#pragma once
#include <kbench/kbench.h>

struct Geglu {
  const kb::bf16* x;
  kb::bf16* out;
  int64_t width, count;

  explicit Geglu(const kb::Call& call)
      : x(call.tensor<kb::bf16>("x")),
        out(call.tensor<kb::bf16>("out")),
        width(call.size("D")),
        count(call.size("R") * width) {}

  __device__ const kb::bf16* gate(int64_t i) const { return x + i / width * 2 * width + i % width; }
  __device__ float gelu(int64_t i) const { return float(*gate(i)) * normcdff(float(*gate(i))); }
  __device__ float value(int64_t i) const { return float(gate(i)[width]); }
  __device__ void operator()(int64_t i) const { out[i] = kb::bf16(gelu(i) * value(i)); }
};

__global__ void geglu_range(Geglu op, int64_t first, int64_t end) {
  const int64_t i = first + int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < end) op(i);
}

inline void enqueue(const Geglu& op, int64_t first, int64_t end, cudaStream_t stream) {
  geglu_range<<<(end - first + 255) / 256, 256, 0, stream>>>(op, first, end);
}
