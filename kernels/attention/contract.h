// What attention and paged_decode both ask of a shape and of a result.
#pragma once

#include "kbench/call.h"
#include "kbench/errors.h"

namespace kb::attention {

inline void require_valid_heads(const Call& call) {
  if (call.size("heads") % call.size("kv_heads") != 0)
    throw UsageError("heads must be a multiple of kv_heads");
  if (call.size("head_dim") % 8 != 0) throw UsageError("head_dim must be a multiple of 8");
  if (call.real("std") <= 0) throw UsageError("std must be positive");
}

// How far a key's weight may be off, as a share of itself. Tensor cores take the weights rounded to `dtype`,
// and the errors of many keys add up at random: the first term is over ten standard deviations of one. The
// second is fp32's rounding of large scores.
KB_HD inline double weight_tolerance(DType dtype, double top_score) {
  return 2.5 * ulp(dtype, 1) + 0x1p-19 * fabs(top_score);
}

}  // namespace kb::attention
