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

inline Reason needs_hopper(const Call& call) {
  if (call.capability() == 90) return {};
  return concat("needs a Hopper GPU (sm_90a), and this is sm_", call.capability());
}

}  // namespace kb
