// Block scales as the persistent GEMM copies them into its stages, which is in whole 16-byte words.
#pragma once

#include "gemm/tiles.h"

namespace kb::gemm {

constexpr int kScalesOfAWord = kScaleWordBytes / sizeof(float);

struct PreparedScales {
  PreparedScales() = default;
  // Of a's `rows`, and of as many `matrices` of b. `memory` may be null, to count the bytes.
  PreparedScales(const Sizes& sizes, int rows, int matrices, void* memory);

  KB_HD float* of_b_at(int matrix, int block) const {
    return of_b + (int64_t{matrix} * blocks_of_n + block) * k_blocks * kScalesOfAWord;
  }

  int rows = 0;
  int matrices = 0;
  int k_blocks = 0;
  int blocks_of_n = 0;
  int64_t pitch_of_a = 0;  // with room for a tile that starts on the last row
  float* of_a = nullptr;   // (k-blocks, rows)
  float* of_b = nullptr;   // (matrices, blocks of N, k-blocks), each a whole word
  size_t bytes = 0;
};

void launch_prepare_scales(const Tensors& tensors, const PreparedScales& scales, Stream stream);

}  // namespace kb::gemm
