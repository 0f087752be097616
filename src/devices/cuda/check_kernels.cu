// Kernels that fill, copy and compare tensors for the checks. None of them is ever timed.
#include <algorithm>

#include "cuda/device_kernels.h"
#include "cuda/runtime.h"

namespace kbench::gpu {
namespace {

constexpr int kThreads = 256;

unsigned blocks_for(uint64_t items, uint64_t most = 8192) {
  return static_cast<unsigned>(std::clamp<uint64_t>(ceil_div(items, kThreads), 1, most));
}

dim3 grid_for(Strided copies, size_t words) {
  return {blocks_for(words), static_cast<unsigned>(std::min<int64_t>(copies.count, 1024))};
}

bool is_word_aligned(Strided copies, const void* other, size_t bytes) {
  const auto bits = reinterpret_cast<uintptr_t>(copies.base) | reinterpret_cast<uintptr_t>(other);
  return (bits | copies.stride | bytes) % sizeof(uint64_t) == 0;
}

template <class Visit>
__device__ void for_each_index(int64_t count, const Visit& visit) {
  const int64_t stride = int64_t{gridDim.x} * kThreads;
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < count; i += stride) visit(i);
}

template <class Word>
__global__ void replicate_kernel(Strided destination, const Word* source, int64_t words) {
  for (int64_t copy = blockIdx.y; copy < destination.count; copy += gridDim.y) {
    auto* target = reinterpret_cast<Word*>(destination.base + copy * destination.stride);
    for_each_index(words, [&](int64_t i) { target[i] = source[i]; });
  }
}

template <class Word>
__global__ void difference_kernel(Strided copies, const Word* original, int64_t words,
                                  unsigned long long* first) {
  unsigned long long found = ~0ULL;
  for (int64_t copy = blockIdx.y; copy < copies.count; copy += gridDim.y) {
    const auto* data = reinterpret_cast<const Word*>(copies.base + copy * copies.stride);
    for_each_index(words, [&](int64_t i) {
      const auto changed = static_cast<long long>(data[i] ^ original[i]);
      if (changed != 0 && found == ~0ULL)
        found = (copy * words + i) * sizeof(Word) + (__ffsll(changed) - 1) / 8;
    });
  }
  if (found != ~0ULL) atomicMin(first, found);
}

__global__ void seed_kernel(Output tensor, int64_t count, Distribution distribution, uint64_t seed) {
  for_each_index(count, [&](int64_t i) { tensor.set(i, seeded_value(distribution, seed, i)); });
}

__global__ void convert_kernel(Output destination, Input source, int64_t count) {
  for_each_index(count, [&](int64_t i) { destination.set(i, source[i]); });
}

// Sums are merged in a fixed order, so that the reported errors repeat exactly.
__global__ void compare_kernel(Comparison comparison, CompareScratch* scratch) {
  __shared__ unsigned absolute[kErrorBins];
  __shared__ unsigned relative[kErrorBins];
  __shared__ alignas(ErrorSums) std::byte storage[kThreads / 2 * sizeof(ErrorSums)];
  auto* handed_down = reinterpret_cast<ErrorSums*>(storage);
  for (unsigned bin = threadIdx.x; bin < kErrorBins; bin += kThreads) absolute[bin] = relative[bin] = 0;
  __syncthreads();

  ErrorSums sums;
  for_each_index(comparison.count, [&](int64_t i) {
    const ErrorBins bins = sums.add(comparison, i);
    atomicAdd(&absolute[bins.absolute], 1U);
    atomicAdd(&relative[bins.relative], 1U);
  });
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) handed_down[threadIdx.x - half] = sums;
    __syncthreads();
    if (threadIdx.x < half) sums.merge(handed_down[threadIdx.x]);
    __syncthreads();
  }
  if (threadIdx.x == 0) scratch->block_sums[blockIdx.x] = sums;
  for (unsigned bin = threadIdx.x; bin < kErrorBins; bin += kThreads) {
    if (absolute[bin] != 0) atomicAdd(&scratch->absolute_bins[bin], absolute[bin]);
    if (relative[bin] != 0) atomicAdd(&scratch->relative_bins[bin], relative[bin]);
  }
}

// Calls `launch` with `data` as the widest words that everything is aligned to, and their count.
template <class LaunchWords>
void launch_by_alignment(Strided copies, const void* data, size_t bytes, const LaunchWords& launch) {
  if (bytes == 0) return;
  if (is_word_aligned(copies, data, bytes)) {
    launch(static_cast<const uint64_t*>(data), static_cast<int64_t>(bytes / sizeof(uint64_t)));
  } else {
    launch(static_cast<const uint8_t*>(data), static_cast<int64_t>(bytes));
  }
  check(cudaGetLastError(), "launching a check");
}

}  // namespace

void replicate(Strided destination, const void* source, size_t bytes, Stream stream) {
  launch_by_alignment(destination, source, bytes, [&](const auto* words, int64_t count) {
    replicate_kernel<<<grid_for(destination, count), kThreads, 0, stream>>>(destination, words, count);
  });
}

void find_difference(Strided copies, const void* original, size_t bytes, unsigned long long* first,
                     Stream stream) {
  launch_by_alignment(copies, original, bytes, [&](const auto* words, int64_t count) {
    difference_kernel<<<grid_for(copies, count), kThreads, 0, stream>>>(copies, words, count, first);
  });
}

void seed(Output tensor, int64_t count, const Distribution& distribution, uint64_t seed, Stream stream) {
  seed_kernel<<<blocks_for(count), kThreads, 0, stream>>>(tensor, count, distribution, seed);
  check(cudaGetLastError(), "seeding a tensor");
}

void convert(Output destination, Input source, int64_t count, Stream stream) {
  convert_kernel<<<blocks_for(count), kThreads, 0, stream>>>(destination, source, count);
  check(cudaGetLastError(), "converting a tensor");
}

int compare(const Comparison& comparison, CompareScratch* scratch, Stream stream) {
  const unsigned blocks = blocks_for(comparison.count, CompareScratch::kMostBlocks);
  compare_kernel<<<blocks, kThreads, 0, stream>>>(comparison, scratch);
  check(cudaGetLastError(), "comparing tensors");
  return static_cast<int>(blocks);
}

}  // namespace kbench::gpu
