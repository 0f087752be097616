// out (M,N) = a * w^T, where w (N,K) = (b - zero point) * scale, with one of each for every group of K.
#pragma once

#include "kbench/dtype.h"

namespace kb::w4a16 {

struct Sizes {
  int m;
  int n;
  int k;
  int group;
  DType dtype;

  KB_HD int groups() const { return k / group; }
};

struct Weights {
  const uint8_t* b;  // two to a byte, with the earlier in the low half
  const void* scales;
  const uint8_t* zeros;

  KB_HD uint32_t level(int64_t index) const { return b[index / 2] >> (index % 2 * 4) & 0xfU; }
};

// Writes w, rounded to the dtype.
void launch_dequantise(const Sizes& sizes, const Weights& weights, void* w, Stream stream);

}  // namespace kb::w4a16
