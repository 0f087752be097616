// The tuned grouped GEMM is the persistent one, with a scheduler that reads the offsets on the device.
#pragma once

#include "gemm/block_scales.h"
#include "grouped_gemm/grouped_gemm.h"

namespace kb::grouped_gemm {

// What its tilings are ranked for: the experts that an even routing would use, and a fairly full one's rows.
gemm::Sizes planned_sizes(const Sizes& sizes);

// `memory` may be null, to count the bytes.
inline gemm::PreparedScales prepared_scales(const Sizes& sizes, void* memory) {
  if (!sizes.is_block_scaled()) return {};
  return {planned_sizes(sizes), sizes.rows(), sizes.experts, memory};
}

Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, void* prepared, const gemm::TilePlan& plan,
                  Stream stream);

}  // namespace kb::grouped_gemm
