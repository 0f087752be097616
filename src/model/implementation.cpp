#include "core/implementation.h"

#include "core/race.h"

namespace kbench {

size_t fastest_index(const Tuning& tuning, const std::vector<Prepare>& candidates) {
  return race(candidates.size(), [&](size_t index) { return tuning.time(candidates[index]); });
}

}  // namespace kbench
