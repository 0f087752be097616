#pragma once

#include "common/tile_map.h"
#include "common/warp_matrix.cuh"

namespace kb::relax {

// A matrix as one bf16 plane, or as the sum of two: the rounded value, and what the rounding lost.
template <int kCount>
struct Planes {
  bf16* data;
  int64_t rows;
  int64_t pitch;

  KB_HD bf16* at(int plane, int64_t row, int64_t column) const {
    return data + (plane * rows + row) * pitch + column;
  }

  // `column` must be a multiple of kWidth, which must be even.
  template <int kWidth>
  __device__ void store(int64_t row, int64_t column, float (&values)[kWidth]) const {
#pragma unroll
    for (int plane = 0; plane < kCount; ++plane) {
      const auto rounded = Pack<bf16, kWidth>::from(values);
      rounded.store(at(plane, row, column));
#pragma unroll
      for (int i = 0; i < kWidth; ++i) values[i] -= rounded[i];
    }
  }

  // The columns from `first` on.
  std::array<Matrix, kCount> matrices(int64_t first = 0) const {
    std::array<Matrix, kCount> planes;
    for (int plane = 0; plane < kCount; ++plane)
      planes[plane] = {at(plane, 0, first), DType::bf16, rows, pitch - first, pitch};
    return planes;
  }
};

// Of each run of 32 columns, the tensor cores give a lane four pairs that lie 8 apart. For attention's
// queries and result, the weights are permuted so that those are neighbours in memory, and move as one word.
constexpr int kChannelsOfLane = 8;
constexpr int kRunChannels = 4 * kChannelsOfLane;  // the width and the head size are multiples

// That permutation, which is its own inverse.
KB_HD inline int64_t by_lanes(int64_t column) {
  const int64_t in_run = column % kRunChannels;
  return column - in_run + in_run % 8 / 2 * kChannelsOfLane + in_run / 8 * 2 + in_run % 2;
}

// Where a lane's sums hold element `i` of that word, for the upper or the lower of its two rows.
constexpr int sum_index(int run, int half, int i) { return run * 16 + i / 2 * 4 + half * 2 + i % 2; }

// The columns of the wide activations, in widths. Attention writes over q, so that its result and the
// hidden layer lie side by side as the operand of one product.
constexpr int kKeysAt = 0;
constexpr int kValuesAt = 1;
constexpr int kQueriesAt = 2;
constexpr int kHiddenAt = 3;
constexpr int kWideWidths = 7;

}  // namespace kb::relax
