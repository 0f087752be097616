// Host-side arithmetic that the kernels' tile plans share.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kbench/portable.h"

namespace kb {

constexpr int kWarp = 32;
constexpr int64_t kMaxAlongY = 65535;  // blocks of a grid

struct BlockShape {
  int columns = 1;
  int rows = 1;

  bool operator==(const BlockShape&) const = default;
};

// The widest power of two, up to `most`, that divides `count`.
constexpr int widest_dividing(int64_t count, int most) {
  return static_cast<int>(std::min<int64_t>(count & -count, most));
}

// A block of `threads` for a table `columns` wide: as wide as allowed, and taller where the table is narrow.
constexpr BlockShape block_for(int64_t columns, int threads, int max_columns) {
  const int wide =
      static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::min<int64_t>(columns, max_columns))));
  return {wide, threads / wide};
}

// What a block may have on a GPU of this compute capability.
constexpr int max_shared_bytes(int capability) {
  return (capability == 80 || capability == 87            ? 163
          : capability / 10 == 9 || capability / 10 == 10 ? 227
                                                          : 99) *
         1024;
}

}  // namespace kb
