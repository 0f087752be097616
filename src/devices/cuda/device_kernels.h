// The harness's own kernels. Each only enqueues.
#pragma once

#include "harness/device.h"

namespace kbench::gpu {

void replicate(Strided destination, const void* source, size_t bytes, Stream stream);
// Lowers `*first` to the least copy * bytes + offset that differs.
void find_difference(Strided copies, const void* original, size_t bytes, unsigned long long* first,
                     Stream stream);
// One of the operations of model/fill.h.
template <class Operation>
void apply(const Operation& operation, int64_t count, int together, Stream stream);

// Leaves `byte` in all the shared memory of every SM.
void fill_shared_memory(uint8_t byte, int multiprocessors, Stream stream);

struct CompareScratch {
  static constexpr int kMaxBlocks = 512;
  unsigned long long absolute_bins[kErrorBins];
  unsigned long long relative_bins[kErrorBins];
  ErrorSums block_sums[kMaxBlocks];
};

// Adds to the bins, and returns how many of the block sums it writes.
int compare(const Comparison& comparison, CompareScratch* scratch, Stream stream);

inline constexpr std::array kStreamingUnrolls{1, 2, 4};
// Reads and writes whole 16-byte words, `unroll` of them a thread.
void stream_bytes(const Traffic& traffic, int unroll, Stream stream);
// Independent multiply-adds in f32 or f64, and nothing else. Returns their FLOPs.
double multiply_add_at_peak(DType dtype, int multiprocessors, void* sink, Stream stream);

// Holds the stream until `*opened` reaches `ticket` or `nanoseconds` have passed. Null just spins.
void wait_at_gate(const volatile uint64_t* opened, uint64_t ticket, uint64_t nanoseconds, Stream stream);

}  // namespace kbench::gpu
