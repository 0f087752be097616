#pragma once

#include <cuda.h>

#include "core/dtype.h"

namespace kbench {

// The width of a tile's row in shared memory, which is also the span of its swizzle.
constexpr int kTileRowBytes = 128;

struct Matrix {
  const void* data = nullptr;  // 16-byte aligned
  DType dtype = DType::bf16;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t pitch = 0;  // elements from row to row, a multiple of 16 bytes; 0 means `columns`
};

// Describes `matrix` to the copy engine, in swizzled tiles of `tile_rows` by kTileRowBytes.
// What lies outside the matrix loads as zero and is not stored.
CUtensorMap make_tensor_map(const Matrix& matrix, int tile_rows);

}  // namespace kbench
