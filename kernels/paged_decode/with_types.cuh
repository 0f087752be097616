#pragma once

#include "common/pack.cuh"
#include "paged_decode/paged_decode.h"

namespace kb::paged_decode {

// Calls `use` with a value of q's type, and one of the cache's.
template <class Use>
void with_types(const Sizes& sizes, const Use& use) {
  with_16_bit_type(sizes.dtype, [&](auto element) {
    if (sizes.kv_dtype == DType::e4m3) return use(element, e4m3{});
    use(element, element);
  });
}

}  // namespace kb::paged_decode
