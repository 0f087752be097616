#include "harness/race.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/stopwatch.h"
#include "results/statistics.h"

namespace kbench {
namespace {

constexpr size_t kMaxFinalists = 8;
// A GPU that warms into its power cap can slow by 15% during the first pass.
constexpr double kFinalistRatio = 1.2;
constexpr size_t kMaxPasses = 48;
constexpr double kMaxSeconds = 0.4;
constexpr double kStandardErrors = 3;
constexpr double kTie = 0.005;

// How far apart noise alone may put two candidates' means. Those that dropped out still tell of the noise.
double margin_after(size_t passes, const std::vector<Samples>& log_times) {
  double squares = 0;
  double freedom = 0;
  for (const Samples& samples : log_times) {
    if (samples.empty()) continue;
    squares += squared_deviations(samples);
    freedom += static_cast<double>(samples.size() - 1);
  }
  return kStandardErrors * std::sqrt(squares / freedom * 2 / static_cast<double>(passes));
}

}  // namespace

size_t race(size_t count, const std::function<double(size_t)>& time) {
  if (count == 1) return 0;
  std::vector<size_t> field(count);
  std::iota(field.begin(), field.end(), 0);
  Samples first(count);
  for (const size_t index : field) first[index] = time(index);
  std::ranges::stable_sort(field, {}, [&](size_t index) { return first[index]; });
  if (first[field.front()] <= 0) return field.front();
  field.resize(std::min(count, kMaxFinalists));
  while (first[field.back()] > kFinalistRatio * first[field.front()]) field.pop_back();

  // The first pass favours whoever met a cool GPU, so it does not count. The rest go back and forth.
  std::vector<Samples> log_times(count);
  const auto score = [&](size_t index) { return mean(log_times[index]); };
  const Stopwatch clock;
  for (size_t passes = 2; field.size() > 1; passes += 2) {
    for (int direction = 0; direction < 2; ++direction) {
      std::ranges::reverse(field);
      for (const size_t index : field) log_times[index].push_back(std::log(time(index)));
    }
    std::ranges::stable_sort(field, {}, score);
    const double margin = margin_after(passes, log_times);
    if (margin < kTie || passes == kMaxPasses || clock.seconds() > kMaxSeconds) break;
    while (score(field.back()) > score(field.front()) + margin) field.pop_back();
  }
  return field.front();
}

}  // namespace kbench
