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

// The columns of the wide activations, in widths. Attention writes over q, so that its result and the
// hidden layer lie side by side as the operand of one product.
constexpr int kKeysAt = 0;
constexpr int kValuesAt = 1;
constexpr int kQueriesAt = 2;
constexpr int kHiddenAt = 3;
constexpr int kWideWidths = 7;

}  // namespace kb::relax
