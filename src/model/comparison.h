// The rule that one element is judged by, and the sums that every device gathers over a tensor.
#pragma once

#include <array>

#include "kbench/values.h"
#include "kbench/views.h"
#include "model/tensor.h"

namespace kbench {

struct Comparison {
  Input actual;
  Input expected;
  const float* slack = nullptr;  // positive from Output::leave_open, and negative from widen_tolerance
  int64_t count = 0;
  double ulps = 0;
  double relative = 0;
  double floor = 0;

  KB_HD double limit_at(double value) const {
    return (ulps > 0 ? ulps * ulp(actual.dtype, value) : 0) + relative * fabs(value) + floor;
  }
};

// Errors are binned by a float's exponent and top four mantissa bits, so percentiles are good to 6%.
// Bin 0 is not counted: it has whatever the others lack.
constexpr int kErrorBinShift = 19;
constexpr int kErrorBins = 1 << (31 - kErrorBinShift);
constexpr int64_t kNoIndex = INT64_MAX;

struct ErrorBins {
  int absolute = 0;
  int relative = 0;
};

// The poison that an oracle's results start as. No arithmetic gives this NaN.
KB_HD inline bool is_unwritten(double value) { return detail::bits_as<uint64_t>(value) == ~uint64_t{0}; }

struct ErrorSums {
  // Over the elements whose expected value is finite.
  double abs_error = 0;
  double squared_error = 0;
  double squared_expected = 0;
  double squared_actual = 0;
  double dot = 0;
  double max_abs = 0;
  double max_rel = 0;
  double least_expected = HUGE_VAL;
  double most_expected = -HUGE_VAL;
  int64_t finite = 0;
  // Over all.
  int64_t violations = 0;
  int64_t first_violation = kNoIndex;
  uint64_t checksum = 0;  // of the actual bits

  KB_HD ErrorBins add(const Comparison& comparison, int64_t index) {
    const double actual = comparison.actual[index];
    const double expected = comparison.expected[index];
    checksum += random_bits(comparison.actual.bits(index), index);
    if (!std::isfinite(expected)) {
      if (std::isnan(expected) ? !std::isnan(actual) || is_unwritten(expected) : actual != expected)
        fail(index);
      return {};
    }
    if (std::isinf(actual) && round_to(comparison.actual.dtype, expected) == actual) return {};

    double error = fabs(actual - expected);
    if (error == 0 && comparison.actual.dtype == DType::i64 && comparison.expected.dtype == DType::i64)
      error = comparison.actual.integer(index) == comparison.expected.integer(index) ? 0 : 1;
    const double slack = comparison.slack == nullptr ? 0 : comparison.slack[index];
    if (!std::isnan(error) && slack > 0) error = fmax(0.0, error - slack);
    // A right value at the far end of the slack is rounded there, and not where the expected one lies.
    const double limit = comparison.limit_at(fabs(expected) + fabs(slack)) + fmax(-slack, 0.0);
    if (!std::isfinite(error) || error > limit) fail(index);

    const double relative = error / fmax(fabs(expected), 1.0);
    abs_error += error;
    squared_error += error * error;
    squared_expected += expected * expected;
    squared_actual += actual * actual;
    dot += actual * expected;
    max_abs = fmax(max_abs, error);
    max_rel = fmax(max_rel, relative);
    least_expected = fmin(least_expected, expected);
    most_expected = fmax(most_expected, expected);
    ++finite;
    return {bin_of(error), bin_of(relative)};
  }

  KB_HD void merge(const ErrorSums& other) {
    abs_error += other.abs_error;
    squared_error += other.squared_error;
    squared_expected += other.squared_expected;
    squared_actual += other.squared_actual;
    dot += other.dot;
    max_abs = fmax(max_abs, other.max_abs);
    max_rel = fmax(max_rel, other.max_rel);
    least_expected = fmin(least_expected, other.least_expected);
    most_expected = fmax(most_expected, other.most_expected);
    finite += other.finite;
    violations += other.violations;
    if (other.first_violation < first_violation) first_violation = other.first_violation;
    checksum += other.checksum;
  }

  double expected_rms() const {
    return finite == 0 ? 0 : std::sqrt(squared_expected / static_cast<double>(finite));
  }

  KB_HD void fail(int64_t index) {
    ++violations;
    if (index < first_violation) first_violation = index;
  }

  KB_HD static int bin_of(double error) {
    return static_cast<int>(detail::bits_as<uint32_t>(static_cast<float>(error)) >> kErrorBinShift) %
           kErrorBins;
  }
};

struct ErrorTally {
  ErrorSums sums;
  std::array<uint64_t, kErrorBins> absolute_bins{};
  std::array<uint64_t, kErrorBins> relative_bins{};
};

struct ErrorSummary {
  double max_abs = 0;
  double mean_abs = 0;
  double p99_abs = 0;
  double max_rel = 0;
  double p99_rel = 0;
  double rel_l2 = 0;
  double cosine = 1;
};

ErrorTally tally_on_host(const Comparison& comparison);
ErrorSummary summarise(const ErrorTally& tally, int64_t count);
// The worse of each figure.
ErrorSummary worst_of(const ErrorSummary& a, const ErrorSummary& b);

}  // namespace kbench
