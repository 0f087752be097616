// What the built-in families' declarations share.
#pragma once

#include <algorithm>

#include "kbench/family.h"

namespace kb {

// Declares the working range of a tensor's dtype: all of a narrow one, and of a wide one as much as leaves
// room to multiply and sum in fp32.
inline TensorSpec in_working_range(TensorSpec spec) {
  const double largest = std::min(format_of(spec.dtype).largest, 0x1p20);
  return std::move(spec).within(-largest, largest);
}

// Of a result whose kernel may round an operand to `dtype` on the way. The oracle widens each element's
// tolerance by what that can move it.
inline Limit limit_for_rounded_operands(DType dtype, double elements) {
  // Few elements may all round badly.
  const double units = 0.6 + 2 / std::sqrt(elements);
  return {.ulps = 1, .rms_fraction = 1e-3, .rel_l2 = units * ulp(dtype, 1), .has_open_elements = true};
}

inline Reason needs_hopper(const Call& call) {
  if (call.capability() == 90) return {};
  return concat("needs a Hopper GPU (sm_90a), and this is sm_", call.capability());
}

}  // namespace kb
