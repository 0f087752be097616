// Kernels that serve the timers: the streaming kernel behind the floor and the cache sweep, the CUDA
// cores' peak, and the gate.
#include <algorithm>

#include "devices/cuda/device_kernels.h"
#include "devices/cuda/peak_kernels.h"
#include "devices/cuda/runtime.h"

namespace kbench::gpu {
namespace {

constexpr int kThreads = 256;

// A run of words, dealt out to blocks in equal shares.
struct Share {
  uint4* words;
  int64_t total;
  int64_t per_block;

  // Null past the block's share.
  __device__ uint4* word(int index) const {
    const int64_t position = blockIdx.x * per_block + index;
    return index < per_block && position < total ? words + position : nullptr;
  }
};

template <int kUnroll>
__global__ void __launch_bounds__(kThreads) streaming_kernel(Share source, Share destination) {
  const unsigned noise = (blockIdx.x * kThreads + threadIdx.x + 1) * 0x9e3779b9U;
  uint4 loaded[kUnroll] = {};
#pragma unroll
  for (int i = 0; i < kUnroll; ++i) {
    if (const uint4* word = source.word(i * kThreads + threadIdx.x)) loaded[i] = __ldg(word);
  }
  uint4 mixed{noise, noise * 3, noise * 5, noise * 7};
#pragma unroll
  for (const uint4& word : loaded)
    mixed = {mixed.x ^ word.x, mixed.y ^ word.y, mixed.z ^ word.z, mixed.w ^ word.w};
#pragma unroll
  for (int i = 0; i < kUnroll; ++i) {
    if (uint4* word = destination.word(i * kThreads + threadIdx.x)) *word = mixed;
  }
  // All but never true. It keeps the loads of a thread that has nothing to write.
  if ((mixed.x | mixed.y | mixed.z | mixed.w) == 0) *source.words = mixed;
}

constexpr int kChains = 8;
constexpr int kPeakSteps = 1 << 13;

template <class Real>
__global__ void __launch_bounds__(kThreads) multiply_add_kernel(Real factor, Real* sink) {
  Real chains[kChains];
#pragma unroll
  for (int i = 0; i < kChains; ++i) chains[i] = Real(threadIdx.x + i) / kThreads;
#pragma unroll 32
  for (int step = 0; step < kPeakSteps; ++step) {
#pragma unroll
    for (Real& value : chains) value = fma(value, value, factor);
  }
  Real total = 0;
  for (const Real value : chains) total += value;
  if (total == factor) *sink = total;  // all but never true
}

__device__ uint64_t nanoseconds_now() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

constexpr int kMmaChains = 8;
constexpr int kMmaSteps = 1000;

// One m16n8 instruction over 32 bytes of K, in each of several independent chains.
template <int kOperandBits>
__global__ void mma_kernel(uint32_t zero, uint32_t* sink) {
  uint32_t sums[kMmaChains][4] = {};
  for (int step = 0; step < kMmaSteps; ++step) {
#pragma unroll
    for (auto& sum : sums) {
      if constexpr (kOperandBits == 8) {
        asm volatile(
            "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, "
            "{%0,%1,%2,%3};"
            : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3])
            : "r"(zero));
      } else if constexpr (kOperandBits == 16) {
        asm volatile(
            "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%2,%2,%2}, {%2,%2}, {%0,%1};"
            : "+r"(sum[0]), "+r"(sum[1])
            : "r"(zero));
      } else {
        asm volatile(
            "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, "
            "{%0,%1,%2,%3};"
            : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3])
            : "r"(zero));
      }
    }
  }
  for (const auto& sum : sums) {
    if (sum[0] != 0) *sink = sum[0];
  }
}

__global__ void gate_kernel(const volatile uint64_t* opened, uint64_t ticket, uint64_t nanoseconds) {
  const uint64_t deadline = nanoseconds_now() + nanoseconds;
  while (nanoseconds_now() < deadline && (opened == nullptr || *opened < ticket)) {
  }
}

}  // namespace

void stream_bytes(const Traffic& traffic, int unroll, Stream stream) {
  constexpr int kWordsPerLine = 128 / sizeof(uint4);
  const auto reads = static_cast<int64_t>(ceil_div(traffic.read_bytes, sizeof(uint4)));
  const auto writes = static_cast<int64_t>(ceil_div(traffic.written_bytes, sizeof(uint4)));
  const int64_t blocks = ceil_div(std::max({reads, writes, int64_t{1}}), kThreads * unroll);
  const auto share = [&](const void* base, int64_t words) {
    return Share{static_cast<uint4*>(const_cast<void*>(base)), words,
                 round_up(ceil_div(words, blocks), kWordsPerLine)};
  };
  const auto kernel = unroll == 1   ? streaming_kernel<1>
                      : unroll == 2 ? streaming_kernel<2>
                                    : streaming_kernel<4>;
  kernel<<<static_cast<unsigned>(blocks), kThreads, 0, stream>>>(share(traffic.source, reads),
                                                                 share(traffic.destination, writes));
  check(cudaGetLastError(), "launching the streaming kernel");
}

double multiply_add_at_peak(DType dtype, int multiprocessors, void* sink, Stream stream) {
  // The values wander for ever with this factor, so the unit draws the power that real data would.
  constexpr double kChaotic = -1.9;
  const int blocks = 8 * multiprocessors;
  if (dtype == DType::f64) {
    multiply_add_kernel<<<blocks, kThreads, 0, stream>>>(kChaotic, static_cast<double*>(sink));
  } else {
    multiply_add_kernel<<<blocks, kThreads, 0, stream>>>(float{kChaotic}, static_cast<float*>(sink));
  }
  check(cudaGetLastError(), "launching the multiply-adds");
  return 2.0 * blocks * kThreads * kChains * kPeakSteps;
}

double mma_at_peak(int operand_bits, int multiprocessors, void* sink, Stream stream) {
  const int blocks = 2 * multiprocessors;
  const auto kernel = operand_bits == 8    ? mma_kernel<8>
                      : operand_bits == 16 ? mma_kernel<16>
                                           : mma_kernel<32>;
  kernel<<<blocks, kThreads, 0, stream>>>(0, static_cast<uint32_t*>(sink));
  check(cudaGetLastError(), "launching the MMA loop");
  const int warps = blocks * kThreads / 32;
  const int depth = 32 * 8 / operand_bits;
  return 2.0 * warps * kMmaSteps * kMmaChains * 16 * 8 * depth;
}

void wait_at_gate(const volatile uint64_t* opened, uint64_t ticket, uint64_t nanoseconds, Stream stream) {
  gate_kernel<<<1, 1, 0, stream>>>(opened, ticket, nanoseconds);
  check(cudaGetLastError(), "launching the gate");
}

}  // namespace kbench::gpu
