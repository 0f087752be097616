#include "core/implementation.h"

#include <algorithm>
#include <numeric>

namespace kbench {

size_t fastest_index(const Tuning& tuning, const std::vector<Prepare>& candidates) {
  const size_t count = candidates.size();
  constexpr size_t kFinalists = 4;
  constexpr double kClose = 1.05;
  constexpr int kFinals = 3;
  constexpr double kDrifted = 1.03;
  constexpr int kMostFirstPasses = 3;
  if (count == 1) return 0;
  std::vector<double> times(count);
  const auto time = [&](size_t index) { times[index] += tuning.time(candidates[index]); };
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  const auto rank = [&] { std::ranges::stable_sort(order, {}, [&](size_t index) { return times[index]; }); };
  // A card that warms into its power cap slows down, which would favour whatever is timed first.
  for (int pass = 1;; ++pass) {
    std::ranges::fill(times, 0);
    std::ranges::for_each(order, time);
    if (pass == kMostFirstPasses || tuning.time(candidates.front()) <= kDrifted * times.front()) break;
  }
  rank();
  // The best few run again, back and forth, so that neither luck nor a drifting clock decides.
  order.resize(std::min(count, kFinalists));
  while (times[order.back()] > kClose * times[order.front()]) order.pop_back();
  for (int pass = 0; pass < kFinals && order.size() > 1; ++pass) {
    std::ranges::reverse(order);
    std::ranges::for_each(order, time);
  }
  rank();
  return order.front();
}

}  // namespace kbench
