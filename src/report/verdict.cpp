#include "report/verdict.h"

#include <algorithm>
#include <numbers>

namespace kbench {
namespace {

Estimate estimate(double value, const std::optional<Interval>& interval) {
  // A single round has no interval, and is taken to be good to within a factor of two.
  if (!interval) return {value, std::log(value), std::numbers::ln2};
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

// The logarithm of the slowdown that the machine can be shown to account for.
double machine_slowdown(const Reading& before, const Reading& after) {
  // At the power cap the clock, and with it the time of both sides, moves this much between equal runs.
  constexpr double kPowerCapSwing = 0.15;
  const bool has_floors = before.floor_us > 0 && after.floor_us > 0;
  const double by_floor = has_floors ? std::log(after.floor_us / before.floor_us) : 0;
  const double shown = std::max(by_floor, 0.0) + (after.is_power_capped ? kPowerCapSwing : 0);
  // A slower machine slows the baseline too.
  return std::clamp(after.baseline.log_centre - before.baseline.log_centre, 0.0, shown);
}

Judgement judge_times(const Reading& before, const Reading& after, double threshold, bool is_remeasured) {
  const Verdict kernel = classify(before.kernel, after.kernel, threshold);
  // A falling speedup is a slower kernel, so the two are swapped.
  const Verdict against_baseline =
      before.has_control ? classify(after.speedup, before.speedup, threshold) : kernel;
  const Verdict baseline = classify(before.baseline, after.baseline, threshold);
  if (kernel == Verdict::same)
    return {kernel, moved(baseline) ? "the baseline got " + name_of(baseline) : ""};
  if (kernel == against_baseline &&
      (kernel == Verdict::faster || (kernel == Verdict::slower && before.has_control)))
    return {kernel};
  if (kernel == Verdict::faster) return {Verdict::same, "the machine got faster, or both sides did"};

  Estimate unexplained = after.kernel;
  unexplained.log_centre -= machine_slowdown(before, after);
  const std::string ratio = concat("takes ", fixed(after.kernel.value / before.kernel.value, 2), "x as long");
  if (classify(before.kernel, unexplained, threshold) == Verdict::slower)
    return {Verdict::slower, ratio + ", and the floor shows no such change in the machine"};
  if (unexplained.log_centre - before.kernel.log_centre > std::log1p(threshold)) {
    if (is_remeasured) return {Verdict::slower, ratio + ", also when measured again"};
    return {Verdict::inconclusive, ratio + ", which is within its noise", true};
  }
  if (after.kernel.log_centre - before.kernel.log_centre > std::log1p(threshold))
    return {Verdict::same, "the machine got slower: the floor and the baseline moved too"};
  return {against_baseline == Verdict::same && before.has_control ? Verdict::same : Verdict::inconclusive};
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
  const auto* control = std::get_if<double>(row.details.find("control_us"));
  floor_us = control != nullptr ? *control : row.timing->floor_us;
  const Value* capped = row.details.find("power_capped");
  is_power_capped = capped != nullptr && *capped == Value(true);
}

Judgement judge(const Reading& before, const Reading& after, double threshold, bool is_remeasured) {
  const bool was_ok = before.status == Status::ok;
  if (after.status != Status::ok) {
    const bool fails = was_ok || after.status == Status::wrong ||
                       (after.status != Status::unsupported && after.status != before.status);
    return {fails ? Verdict::failed : Verdict::untimed, name_of(after.status)};
  }
  if (!was_ok) return {Verdict::fixed, "was " + name_of(before.status)};
  if (!before.is_timed() || !after.is_timed()) return {Verdict::untimed, "checked only"};
  if (have_same_dims(before, after)) return judge_times(before, after, threshold, is_remeasured);
  if (classify(before.kernel, after.kernel, threshold) != Verdict::slower)
    return {Verdict::inconclusive, "the shape's dimensions changed"};
  return {Verdict::inconclusive,
          concat("takes ", fixed(after.kernel.value / before.kernel.value, 2),
                 "x as long; the shape's dimensions changed"),
          true};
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
  if (after.kernel.value > reference->kernel.value) return false;
  if (!have_same_dims(*reference, after)) return true;
  // A noisy first night would otherwise hide every later change.
  const bool is_sharper = !is_sharp(*reference, threshold) && is_sharp(after, threshold);
  return judgement.verdict == Verdict::faster || is_sharper;
}

}  // namespace kbench
