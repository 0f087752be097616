#include "core/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace kbench {
namespace {

// Student's t, two-sided, at 95%.
double t_quantile(size_t degrees) {
  constexpr std::array kExact{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228};
  if (degrees <= kExact.size()) return kExact[degrees - 1];
  const auto n = static_cast<double>(degrees);
  return 1.96 + 2.372 / n + 2.82 / (n * n);
}

Samples logs_of(Samples samples) {
  for (double& sample : samples) sample = std::log(sample);
  return samples;
}

}  // namespace

double mean(const Samples& samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

double median(Samples samples) {
  std::ranges::sort(samples);
  return (samples.at(samples.size() / 2) + samples.at((samples.size() - 1) / 2)) / 2;
}

double geometric_mean(const Samples& samples) { return std::exp(mean(logs_of(samples))); }

std::optional<double> log_median_margin(const Samples& samples) {
  constexpr double kMedianOverMeanError = 1.2533;  // sqrt(pi / 2), for normal noise
  if (samples.size() < 2) return std::nullopt;
  const Samples logs = logs_of(samples);
  const double center = mean(logs);
  double squares = 0;
  for (const double value : logs) squares += (value - center) * (value - center);
  const auto count = static_cast<double>(logs.size());
  return kMedianOverMeanError * t_quantile(logs.size() - 1) * std::sqrt(squares / (count - 1) / count);
}

std::optional<Interval> speedup_interval(const Samples& kernel, const Samples& baseline) {
  Samples ratios;
  for (size_t round = 0; round < kernel.size(); ++round) ratios.push_back(baseline.at(round) / kernel[round]);
  const auto margin = log_median_margin(ratios);
  if (!margin) return std::nullopt;
  const double speedup = median(baseline) / median(kernel);
  return Interval{speedup * std::exp(-*margin), speedup * std::exp(*margin)};
}

}  // namespace kbench
