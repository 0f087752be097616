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
    return {Verdict::same, moved(kernel) ? concat("the machine got ", name_of(kernel),
                                                  ", or both sides did: the baseline moved too")
                                         : ""};
  }
  return {Verdict::inconclusive, "the kernel's time and its speedup disagree"};
}

bool have_same_dims(const Reading& a, const Reading& b) { return is_covered(a, b) && is_covered(b, a); }

// Whether a change of the threshold's size could ever show against it.
bool is_sharp(const Reading& reading, double threshold) {
  return std::max(reading.kernel.margin, reading.has_control ? reading.speedup.margin : 0) <
         std::log1p(threshold) / 2;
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
  if (after.status != Status::ok) {
    const bool fails = was_ok || after.status == Status::wrong ||
                       (after.status != Status::unsupported && after.status != before.status);
    return {fails ? Verdict::failed : Verdict::untimed, name_of(after.status)};
  }
  if (!was_ok) return {Verdict::fixed, "was " + name_of(before.status)};
  if (!before.is_timed() || !after.is_timed()) return {Verdict::untimed, "checked only"};
  Judgement judgement = have_same_dims(before, after)
                            ? judge_times(before, after, threshold)
                            : Judgement{Verdict::inconclusive, "the shape's dimensions changed"};
  if (!is_regression(judgement.verdict) &&
      classify(before.kernel, after.kernel, threshold) == Verdict::slower) {
    judgement.is_suspect = true;
    judgement.note =
        concat("takes ", fixed(after.kernel.value / before.kernel.value, 2), "x as long; ", judgement.note);
  }
  return judgement;
}

Judgement judge_new(const Reading& reading) {
  if (reading.status == Status::ok) return {Verdict::added};
  return {reading.status == Status::unsupported ? Verdict::added : Verdict::failed, name_of(reading.status)};
}

bool moves_reference(const Reading* reference, const Reading& after, double threshold, bool is_accepted) {
  if (after.status != Status::ok) return false;
  if (reference == nullptr || !reference->is_timed()) return true;
  if (!after.is_timed()) return false;
  if (is_accepted) return true;
  const Judgement judgement = judge(*reference, after, threshold);
  if (judgement.fails(true)) return false;
  if (!have_same_dims(*reference, after)) return true;
  // A noisy first night would otherwise hide every later change.
  const bool is_sharper = !is_sharp(*reference, threshold) && is_sharp(after, threshold) &&
                          after.kernel.log_centre < reference->kernel.log_centre + reference->kernel.margin;
  return judgement.verdict == Verdict::faster || is_sharper;
}

}  // namespace kbench
