#pragma once

#include "tile/tile_map.h"
#include "tile/warp_matrix.cuh"

namespace kb::relax {

// A matrix as one bf16 part, or as the sum of two: the rounded value, and what the rounding lost.
template <int kCount>
struct Bf16Parts {
  bf16* data;
  int64_t rows;
  int64_t pitch;

  KB_HD bf16* at(int bf16_part, int64_t row, int64_t column) const {
    return data + (bf16_part * rows + row) * pitch + column;
  }

  // `column` must be a multiple of kWidth, which must be even.
  template <int kWidth>
  __device__ void store(int64_t row, int64_t column, float (&values)[kWidth]) const {
#pragma unroll
    for (int bf16_part = 0; bf16_part < kCount; ++bf16_part) {
      const auto rounded = Pack<bf16, kWidth>::from(values);
      rounded.store(at(bf16_part, row, column));
#pragma unroll
      for (int i = 0; i < kWidth; ++i) values[i] -= rounded[i];
    }
  }

  // The columns from `first` on, of the rows from `first_row` on.
  std::array<Matrix, kCount> matrices(int64_t first = 0, int64_t first_row = 0) const {
    std::array<Matrix, kCount> bf16_parts;
    for (int bf16_part = 0; bf16_part < kCount; ++bf16_part)
      bf16_parts[bf16_part] = {at(bf16_part, first_row, first), DType::bf16, rows - first_row, pitch - first,
                               pitch};
    return bf16_parts;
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

// Where a lane's accumulators hold element `i` of that word, for the upper or the lower of its two rows.
constexpr int sum_index(int run, int half, int i) { return run * 16 + i / 2 * 4 + half * 2 + i % 2; }

// The columns of the wide activations, in widths. Attention writes over q, so that its result and the
// hidden layer lie side by side as the operand of one GEMM.
constexpr int kKeysAt = 0;
constexpr int kValuesAt = 1;
constexpr int kQueriesAt = 2;
constexpr int kHiddenAt = 3;
constexpr int kWideWidths = 7;

}  // namespace kb::relax
