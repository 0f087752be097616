#pragma once

#include <optional>
#include <vector>

namespace kbench {

using Samples = std::vector<double>;

struct Interval {
  double low = 0;
  double high = 0;
};

double mean(const Samples& samples);
double median(Samples samples);
double geometric_mean(const Samples& samples);
double squared_deviations(const Samples& samples);

// The 95% interval of the level of positive samples, of which there must be two. It holds their median.
std::optional<Interval> level_interval(const Samples& samples);

// The 95% interval of the speedup, from the paired ratios. It holds median(baseline) / median(kernel).
// `run_to_run_margin` is for what no round of one run can show.
std::optional<Interval> speedup_interval(const Samples& kernel, const Samples& baseline,
                                         double run_to_run_margin = 0);

}  // namespace kbench
