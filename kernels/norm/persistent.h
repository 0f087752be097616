// When layer norm takes the persistent kernel, and how a row is dealt to it.
#pragma once

#include <optional>

#include "common/rowwise.h"

namespace kb::norm {

constexpr int kPersistentWords = 5;       // of a thread
constexpr int kMaxPersistentLanes = 928;  // whose words fill a Hopper SM's shared memory

// The next row, and the gain and the bias with a line to spare, since rows start anywhere in one.
constexpr size_t persistent_shared_bytes(size_t lanes) {
  const size_t words = lanes * kPersistentWords;
  return (words + 2 * (words + rowwise::kLineWords)) * rowwise::kWordBytes;
}

// For layer norm with no residual, on Hopper. None for f32, few rows, or a width out of its range.
std::optional<rowwise::Plan> persistent_plan(const rowwise::Rows& rows, int multiprocessors);

}  // namespace kb::norm
