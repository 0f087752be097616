// Kernels that serve the timers: the streaming kernel behind the floor and the cache sweep, and the gate.
#include <algorithm>

#include "cuda/device_kernels.h"
#include "cuda/runtime.h"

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

__device__ uint64_t nanoseconds_now() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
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

void wait_at_gate(const volatile uint64_t* opened, uint64_t ticket, uint64_t nanoseconds, Stream stream) {
  gate_kernel<<<1, 1, 0, stream>>>(opened, ticket, nanoseconds);
  check(cudaGetLastError(), "launching the gate");
}

}  // namespace kbench::gpu
