// The tensor maps that the Hopper kernels use: swizzled tiles of a matrix.
#pragma once

#include "kbench/tensor_map.h"

namespace kb {

// The width of a tile's row in shared memory, which is also the span of its swizzle.
constexpr int kTileRowBytes = 128;

struct Matrix {
  const void* data = nullptr;  // 16-byte aligned
  DType dtype = DType::bf16;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t pitch = 0;  // elements from row to row, a multiple of 16 bytes; 0 means `columns`
  int64_t count = 1;  // of matrices, one after the other

  constexpr int64_t row_pitch() const { return pitch == 0 ? columns : pitch; }
};

// Tiles of `tile_rows` by kTileRowBytes.
inline TensorMapSpec tiles_of(const Matrix& matrix, int tile_rows) {
  return {.data = matrix.data,
          .dtype = matrix.dtype,
          .extents = {matrix.rows, matrix.columns},
          .strides = {matrix.row_pitch(), 1},
          .box = {tile_rows, static_cast<int>(kTileRowBytes / size_of(matrix.dtype))},
          .swizzle_bytes = kTileRowBytes};
}

inline CUtensorMap make_tile_map(const Matrix& matrix, int tile_rows) {
  return make_tensor_map(tiles_of(matrix, tile_rows));
}

// The same, with a third coordinate for the matrix.
inline TensorMapSpec batch_of_tiles(const Matrix& matrix, int tile_rows) {
  TensorMapSpec spec = tiles_of(matrix, tile_rows);
  spec.extents.insert(spec.extents.begin(), matrix.count);
  spec.strides.insert(spec.strides.begin(), matrix.rows * matrix.row_pitch());
  spec.box.insert(spec.box.begin(), 1);
  return spec;
}

// Where a tile starts in such a map.
struct Corner {
  int row;
  int column;
  int matrix = 0;
};

}  // namespace kb
