// A kernel built on TMA takes about 1000 cycles to issue its first load, which must then wait for its tensor
// map. So as it starts, its grid asks L2 for what those loads will want, a line to a thread.
#pragma once

#include <bit>

#include "tile/global_memory.cuh"
#include "tile/tile_map.h"

namespace kb {

// It fits one line of the constant cache, since each line that a kernel first reads is a miss.
class L2Prefetch {
 public:
  struct Rows {
    const void* data = nullptr;
    int64_t pitch_bytes = 0;
    unsigned count = 0;
  };

  L2Prefetch() = default;
  // `lines` are taken from the start of each row: none, or a power of two that every row has.
  L2Prefetch(const Rows& first, const Rows& second, unsigned lines, unsigned blocks)
      : first_(first),
        second_(second),
        all_rows_(lines == 0 ? 0 : first.count + second.count),
        line_bits_(lines == 0 ? 0 : std::countr_zero(lines)),
        blocks_(blocks) {}

  // The first `kThreads` of each block take part.
  template <unsigned kThreads>
  __device__ __forceinline__ void prefetch(unsigned block) const {
    if (threadIdx.x >= kThreads) return;
#pragma unroll 1
    for (unsigned i = block * kThreads + threadIdx.x; i >> line_bits_ < all_rows_; i += blocks_ * kThreads) {
      const unsigned row = i >> line_bits_;
      const unsigned line = i - (row << line_bits_);
      const char* start = row < first_.count ? start_of(first_, row) : start_of(second_, row - first_.count);
      prefetch_to_l2(start + line * kTileRowBytes);
    }
  }

 private:
  __device__ static const char* start_of(const Rows& rows, unsigned row) {
    return static_cast<const char*>(rows.data) + row * rows.pitch_bytes;
  }

  Rows first_;
  Rows second_;
  unsigned all_rows_ = 0;
  unsigned line_bits_ = 0;
  unsigned blocks_ = 0;
};

}  // namespace kb
