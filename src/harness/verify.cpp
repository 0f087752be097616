#include "harness/verify.h"

#include <algorithm>

namespace kbench {
namespace {

struct Element {
  double value;
  bool is_poison;
};

Element fetch(Device& device, Input tensor, int64_t index) {
  const int64_t size = size_of(tensor.dtype);
  alignas(double) std::array<uint8_t, sizeof(double)> bytes{};
  device.copy(bytes.data(), static_cast<const std::byte*>(tensor.data) + index * size, size);
  return {Input{bytes.data(), tensor.dtype}[0], std::count(bytes.begin(), bytes.end(), kPoisonByte) == size};
}

void verify_unchanged(Device& device, const Rotation::Tensor& tensor) {
  const TensorSpec& spec = tensor.spec;
  const auto difference = device.find_difference(tensor.copies.all(), tensor.original.get(), spec.bytes());
  if (!difference) return;
  const auto index = static_cast<int64_t>(difference->offset) / size_of(spec.dtype);
  throw CheckFailure("changed its input: ", spec.element_name(index), " is ",
                     fetch(device, {tensor.copies.data(difference->copy), spec.dtype}, index).value, ", was ",
                     fetch(device, {tensor.original.get(), spec.dtype}, index).value);
}

[[noreturn]] void report_element(Device& device, const TensorSpec& spec, const Comparison& comparison,
                                 const ErrorSums& sums) {
  const int64_t index = sums.first_violation;
  const Element actual = fetch(device, comparison.actual, index);
  const double expected = fetch(device, comparison.expected, index).value;
  const std::string found = actual.is_poison           ? "was never written (it still holds the NaN poison)"
                            : std::isnan(actual.value) ? "is NaN"
                                                       : concat("is ", significant(actual.value, 8));
  throw CheckFailure(spec.element_name(index), " ", found, ", expected ", significant(expected, 8),
                     " within ", significant(comparison.limit_at(expected), 2), "; ", sums.violations, " of ",
                     spec.count(), " elements are outside the limit");
}

ErrorSummary verify_values(Device& device, const TensorSpec& spec, const std::byte* data,
                           const Expectation::Tensor& expected) {
  const Tolerance& tolerance = spec.tolerance;
  const Comparison comparison{
      .actual = {data, spec.dtype},
      .expected = {expected.values.get(), DType::f64},
      .slack = reinterpret_cast<const float*>(expected.slack.get()),
      .count = spec.count(),
      .ulps = tolerance.ulps,
      .relative = tolerance.relative,
      .floor = std::isfinite(expected.rms)
                   ? std::min(tolerance.rms_fraction * expected.rms, tolerance.floor_cap)
                   : 0};
  const ErrorTally tally = device.compare(comparison);
  if (tally.sums.violations > 0) report_element(device, spec, comparison, tally.sums);
  const ErrorSummary summary = summarise(tally, spec.count());
  if (!(summary.rel_l2 <= tolerance.rel_l2)) {
    throw CheckFailure(spec.name, " has a relative L2 error of ", significant(summary.rel_l2, 3),
                       ", over the limit of ", tolerance.rel_l2, ": is its precision lower than declared?");
  }
  return summary;
}

// Copies with the same bits as one that passed need no second look.
ErrorSummary verify_copies(Device& device, const TensorSpec& spec, Strided copies,
                           const Expectation::Tensor& expected) {
  ErrorSummary worst;
  while (true) {
    worst = worst_of(worst, verify_values(device, spec, copies.base, expected));
    const auto other = device.find_difference(copies, copies.base, spec.bytes());
    if (!other) return worst;
    copies.base += other->copy * copies.stride;
    copies.count -= other->copy;
  }
}

}  // namespace

ErrorSummary verify(Device& device, const Problem& problem, const Rotation& rotation,
                    Expectation& expectation, int64_t calls) {
  for (const Rotation::Tensor& tensor : rotation.tensors()) {
    tensor.copies.check_guards();
    if (!tensor.spec.is_written()) verify_unchanged(device, tensor);
  }
  ErrorSummary worst;
  const auto verify_range = [&](int64_t first, int64_t count, int64_t calls_each) {
    if (count == 0 || calls_each == 0) return;
    expectation.advance_to(calls_each);
    for (size_t i = 0; i < problem.tensors.size(); ++i) {
      const TensorSpec& spec = problem.tensors[i];
      if (!spec.is_written()) continue;
      const Strided copies = rotation.tensors()[i].copies.copies(first, count);
      worst = worst_of(worst, verify_copies(device, spec, copies, expectation.tensor(spec.name)));
    }
  };
  const int64_t laps = calls / rotation.length();
  const int64_t in_last_lap = calls % rotation.length();
  verify_range(in_last_lap, rotation.length() - in_last_lap, laps);
  verify_range(0, in_last_lap, laps + 1);
  return worst;
}

}  // namespace kbench
