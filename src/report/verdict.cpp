#include "report/verdict.h"

#include <algorithm>

namespace kbench {
namespace {

Estimate estimate(double value, const std::optional<Interval>& interval) {
  if (!interval) return {value, std::log(value), HUGE_VAL};
  return {value, std::log(interval->high * interval->low) / 2, std::log(interval->high / interval->low) / 2};
}

Estimate estimate(const Samples& samples) { return estimate(median(samples), level_interval(samples)); }

// A dimension that only one of them has is no change while it has its default.
bool is_covered(const Reading& reading, const Reading& by) {
  return std::ranges::all_of(reading.dims, [&](const Reading::Dimension& dim) {
    const auto other = std::ranges::find(by.dims, dim.name, &Reading::Dimension::name);
    return other == by.dims.end() ? dim.is_default != 0 : other->value == dim.value;
  });
}

// Of a time: a verdict needs the whole interval of the change on one side of the threshold.
Verdict classify(const Estimate& before, const Estimate& after, double threshold) {
  const double change = after.log_centre - before.log_centre;
  const double margin = std::hypot(before.margin, after.margin);
  const double limit = std::log1p(threshold);
  if (std::fabs(change) - margin > limit) return change > 0 ? Verdict::slower : Verdict::faster;
  return std::fabs(change) + margin < limit ? Verdict::same : Verdict::inconclusive;
}

bool moved(Verdict verdict) { return verdict == Verdict::slower || verdict == Verdict::faster; }

Judgement judge_times(const Reading& before, const Reading& after, double threshold) {
  const Verdict kernel = classify(before.kernel, after.kernel, threshold);
  if (!before.has_control) return {kernel};
  // A falling speedup is a slower kernel, so the two are swapped.
  const Verdict against_baseline = classify(after.speedup, before.speedup, threshold);
  const Verdict baseline = classify(before.baseline, after.baseline, threshold);
  if (kernel == against_baseline && kernel != Verdict::same) return {kernel};
  if (kernel == Verdict::same)
    return {kernel, moved(baseline) ? "the baseline got " + name_of(baseline) : ""};
  if (against_baseline == Verdict::same) {
    return {Verdict::same,
            moved(kernel) ? concat("the machine got ", name_of(kernel), ": the baseline moved too") : ""};
  }
  return {Verdict::inconclusive, "the kernel's time and its speedup disagree"};
}

}  // namespace

Reading::Reading(const Row& row) : status(row.status), has_control(row.spec.impl != row.spec.baseline) {
  for (const auto& [name, value] : row.spec.dims) {
    dims.push_back({static_cast<uint32_t>(hash_text(name)),
                    static_cast<uint32_t>(hash_text(to_text(value)) >> 33),
                    contains(row.spec.default_dims, name)});
  }
  if (!row.timing) return;
  kernel = estimate(row.timing->kernel);
  baseline = estimate(row.timing->baseline);
  speedup = estimate(baseline.value / kernel.value, row.timing->interval);
}

Judgement judge(const Reading& before, const Reading& after, double threshold) {
  const bool was_ok = before.status == Status::ok;
  if (after.status != Status::ok) return {was_ok ? Verdict::failed : Verdict::untimed, name_of(after.status)};
  if (!was_ok) return {Verdict::fixed, "was " + name_of(before.status)};
  if (!before.is_timed() || !after.is_timed()) return {Verdict::untimed, "checked only"};
  if (!is_covered(before, after) || !is_covered(after, before))
    return {Verdict::inconclusive, "the shape's dimensions changed"};
  return judge_times(before, after, threshold);
}

}  // namespace kbench
