// Kernels that fill, copy and compare tensors for the checks. None of them is ever timed.
#include <algorithm>

#include "devices/cuda/device_kernels.h"
#include "devices/cuda/runtime.h"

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

template <class Operation>
__global__ void apply_kernel(const __grid_constant__ Operation operation, int64_t count, int together) {
  for_each_index(count / together, [&](int64_t group) {
    for (int i = 0; i < together; ++i) operation(group * together + i);
  });
}

// A block this large has an SM to itself. Each stays a while, so that no SM takes two and leaves another out.
__global__ void shared_fill_kernel(uint32_t word, int words) {
  extern __shared__ uint32_t all_shared[];
  for (unsigned i = threadIdx.x; i < static_cast<unsigned>(words); i += blockDim.x)
    static_cast<volatile uint32_t*>(all_shared)[i] = word;
  __nanosleep(10'000);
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
    if (bins.absolute > 0) atomicAdd(&absolute[bins.absolute], 1U);
    if (bins.relative > 0) atomicAdd(&relative[bins.relative], 1U);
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

template <class Operation>
void apply(const Operation& operation, int64_t count, int together, Stream stream) {
  apply_kernel<<<blocks_for(count), kThreads, 0, stream>>>(operation, count, together);
  check(cudaGetLastError(), "filling a tensor");
}

template void apply(const Seeding&, int64_t, int, Stream);
template void apply(const Conversion&, int64_t, int, Stream);
template void apply(const Distortion&, int64_t, int, Stream);
template void apply(const StridedCopy&, int64_t, int, Stream);

void fill_shared_memory(uint8_t byte, int multiprocessors, Stream stream) {
  constexpr auto kDoing = "poisoning shared memory";
  int device = 0;
  int bytes = 0;
  check(cudaGetDevice(&device), kDoing);
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device), kDoing);
  check(cudaFuncSetAttribute(shared_fill_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes), kDoing);
  shared_fill_kernel<<<multiprocessors, kThreads, bytes, stream>>>(byte * 0x01010101U, bytes / 4);
  check(cudaGetLastError(), kDoing);
}

int compare(const Comparison& comparison, CompareScratch* scratch, Stream stream) {
  const unsigned blocks = blocks_for(comparison.count, CompareScratch::kMaxBlocks);
  compare_kernel<<<blocks, kThreads, 0, stream>>>(comparison, scratch);
  check(cudaGetLastError(), "comparing tensors");
  return static_cast<int>(blocks);
}

}  // namespace kbench::gpu
