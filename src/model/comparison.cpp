#include "model/comparison.h"

#include <algorithm>
#include <numeric>

namespace kbench {
namespace {

// The upper edge of the bin that holds the 99th percentile.
double percentile_99(const std::array<uint64_t, kErrorBins>& bins, int64_t count) {
  const auto wanted = static_cast<uint64_t>(count - count / 100);
  uint64_t seen = count - std::accumulate(bins.begin() + 1, bins.end(), uint64_t{0});
  uint32_t bin = 0;
  while (seen < wanted && bin + 1 < kErrorBins) seen += bins[++bin];
  return bin == 0 ? 0 : detail::bits_as<float>((bin + 1) << kErrorBinShift);
}

}  // namespace

ErrorTally tally_on_host(const Comparison& comparison) {
  ErrorTally tally;
  for (int64_t index = 0; index < comparison.count; ++index) {
    const ErrorBins bins = tally.sums.add(comparison, index);
    ++tally.absolute_bins[bins.absolute];
    ++tally.relative_bins[bins.relative];
  }
  return tally;
}

ErrorSummary summarise(const ErrorTally& tally, int64_t count) {
  const ErrorSums& sums = tally.sums;
  const double norms = std::sqrt(sums.squared_actual) * std::sqrt(sums.squared_expected);
  const double cosine_of_zeros = sums.squared_error == 0 ? 1 : 0;
  return {.max_abs = sums.max_abs,
          .mean_abs = sums.abs_error / static_cast<double>(count),
          .p99_abs = std::fmin(percentile_99(tally.absolute_bins, count), sums.max_abs),
          .max_rel = sums.max_rel,
          .p99_rel = std::fmin(percentile_99(tally.relative_bins, count), sums.max_rel),
          .rel_l2 = sums.squared_error == 0 ? 0 : std::sqrt(sums.squared_error / sums.squared_expected),
          .cosine = norms == 0 ? cosine_of_zeros : std::clamp(sums.dot / norms, -1.0, 1.0)};
}

ErrorSummary worst_of(const ErrorSummary& a, const ErrorSummary& b) {
  return {std::max(a.max_abs, b.max_abs), std::max(a.mean_abs, b.mean_abs), std::max(a.p99_abs, b.p99_abs),
          std::max(a.max_rel, b.max_rel), std::max(a.p99_rel, b.p99_rel),   std::max(a.rel_l2, b.rel_l2),
          std::min(a.cosine, b.cosine)};
}

}  // namespace kbench
