// Tensor maps for TMA. The encoder is found at run time, so nothing has to link libcuda.
#pragma once

#include <cuda.h>

#include <vector>

#include "kbench/cuda_check.h"
#include "kbench/dtype.h"

namespace kb {

// Axes go from the outermost to the innermost, as everywhere in kbench. The driver takes them the other way.
struct TensorMapSpec {
  const void* data = nullptr;  // 16-byte aligned
  DType dtype = DType::bf16;   // not a packed one: describe those as u8
  std::vector<int64_t> extents{};
  std::vector<int64_t> strides{};     // in elements; none means row-major
  std::vector<int> box{};             // the extents of one copy
  int swizzle_bytes = 0;              // 0, 32, 64 or 128
  bool rounds_to_tf32 = false;        // as it loads f32. The tensor cores would only cut it
  bool promotes_to_256_bytes = true;  // what L2 fetches on a miss
};

// What lies outside the tensor loads as zero and is not stored.
CUtensorMap make_tensor_map(const TensorMapSpec& spec);

}  // namespace kb
