#include "results/statistics.h"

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

// Leaves out the samples that lie far beyond the spread of the rest. A few samples tell little of that
// spread, so they must lie further.
Samples without_strays(Samples values) {
  constexpr double kDeviationsPerMad = 1.4826;
  const double centre = median(values);
  Samples distances;
  for (const double value : values) distances.push_back(std::fabs(value - centre));
  const double cut =
      4 * (1 + 10.0 / static_cast<double>(values.size())) * kDeviationsPerMad * median(distances);
  // Where most samples are equal, as under a coarse clock, no spread is known.
  if (cut > 0) std::erase_if(values, [&](double value) { return std::fabs(value - centre) > cut; });
  return values;
}

std::optional<Interval> interval_holding(double estimate, const Samples& samples, double further_margin) {
  // Neighbouring rounds resemble each other, and ten rounds are too few to measure by how much. A correlation
  // of 0.5 makes the mean's error sqrt(3) times as large, and hides a little of the spread.
  constexpr double kCorrelationAllowance = 1.8;
  if (samples.size() < 2) return std::nullopt;
  const Samples logs = without_strays(logs_of(samples));
  const auto count = static_cast<double>(logs.size());
  const double error = std::sqrt(squared_deviations(logs) / (count - 1) / count);
  const double margin =
      std::hypot(kCorrelationAllowance * t_quantile(logs.size() - 1) * error, further_margin);
  return Interval{std::min(estimate, std::exp(mean(logs) - margin)),
                  std::max(estimate, std::exp(mean(logs) + margin))};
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

double squared_deviations(const Samples& samples) {
  const double centre = mean(samples);
  double squares = 0;
  for (const double value : samples) squares += (value - centre) * (value - centre);
  return squares;
}

std::optional<Interval> level_interval(const Samples& samples) {
  return interval_holding(median(samples), samples, 0);
}

std::optional<Interval> speedup_interval(const Samples& kernel, const Samples& baseline,
                                         double run_to_run_margin) {
  Samples ratios;
  for (size_t round = 0; round < kernel.size(); ++round) ratios.push_back(baseline.at(round) / kernel[round]);
  return interval_holding(median(baseline) / median(kernel), ratios, run_to_run_margin);
}

}  // namespace kbench
