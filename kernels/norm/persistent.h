// When layer norm takes the persistent kernel, and how a row is dealt to it.
#pragma once

#include <optional>

#include "common/rowwise.h"

namespace kb::norm {

constexpr int kPersistentWords = 5;        // of a thread
constexpr int kMostPersistentLanes = 928;  // whose words fill a Hopper SM's shared memory
constexpr int kPersistentTensors = 3;      // that wait there: the next row, the gain and the bias

// For layer norm with no residual, on Hopper. None for f32, few rows, or a width out of its range.
std::optional<rowwise::Plan> persistent_plan(const rowwise::Rows& rows, int multiprocessors);

}  // namespace kb::norm
