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

// Half the width of the 95% interval of log(median). Needs two samples.
std::optional<double> log_median_margin(const Samples& samples);
// The 95% interval round median(baseline) / median(kernel), from the spread of the paired ratios.
std::optional<Interval> speedup_interval(const Samples& kernel, const Samples& baseline);

}  // namespace kbench
