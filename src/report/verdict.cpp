#include "report/verdict.h"

#include "core/seeded.h"

namespace kbench {
namespace {

Estimate estimate(const Samples& samples) {
  return {median(samples), log_median_margin(samples).value_or(HUGE_VAL)};
}

// Of a time: a verdict needs the whole interval of the change on one side of the threshold.
Verdict classify(const Estimate& before, const Estimate& after, double threshold) {
  const double change = std::log(after.value / before.value);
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

Reading::Reading(const Row& row)
    : status(row.status), dims_hash(0), has_control(row.spec.impl != row.spec.baseline) {
  for (const std::string& dim : assignments(row.spec.dims)) dims_hash += hash_text(dim);
  if (!row.timing) return;
  kernel = estimate(row.timing->kernel);
  baseline = estimate(row.timing->baseline);
  const auto interval = row.timing->interval();
  speedup = {baseline.value / kernel.value,
             interval ? std::log(interval->high / interval->low) / 2 : HUGE_VAL};
}

Judgement judge(const Reading& before, const Reading& after, double threshold) {
  const bool was_ok = before.status == Status::ok;
  if (after.status != Status::ok) return {was_ok ? Verdict::failed : Verdict::untimed, name_of(after.status)};
  if (!was_ok) return {Verdict::fixed, "was " + name_of(before.status)};
  if (!before.is_timed() || !after.is_timed()) return {Verdict::untimed, "checked only"};
  if (before.dims_hash != after.dims_hash) return {Verdict::inconclusive, "the shape's dimensions changed"};
  return judge_times(before, after, threshold);
}

}  // namespace kbench
