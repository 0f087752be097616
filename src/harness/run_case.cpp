#include "harness/run_case.h"

#include "harness/floor.h"

namespace kbench {
namespace {

constexpr double kSuspiciousShareOfFloor = 0.8;
constexpr double kNoisyInterval = 1.10;

void describe_sides(Bench& bench, Row& row) {
  const ErrorSummary distance = bench.distance();
  const auto [kernel, baseline] = bench.plans();
  row.details.merge(kernel.details);
  row.details.merge(baseline.details, "baseline_");
  row.details.merge(bench.inspect());
  if (const Names supplied = bench.supplied_inputs(); !supplied.empty())
    row.details.set("supplied_inputs", join(supplied, " "));
  row.details.set("distance_max_abs", distance.max_abs);
  if (std::isfinite(distance.rel_l2)) row.details.set("distance_rel_l2", distance.rel_l2);
}

// What later passes must do as the checked and timed one did.
struct Choices {
  Plans plans;
  int64_t calls_per_region = 1;
};

Choices check_and_time(Device& device, const BenchSpec& spec, const Announce& announce, Row& row) {
  const size_t free_before = device.free_bytes();
  Bench bench(device, spec, announce);
  const ErrorSummary kernel_error = bench.check_direct(Bench::kKernel);
  const ErrorSummary baseline_error = bench.check_direct(Bench::kBaseline);
  describe_sides(bench, row);
  bench.record();
  if (!spec.settings.check_only) {
    auto [kernel, baseline] = bench.time();
    const Health health = device.health();
    row.timing = Timing{std::move(kernel), std::move(baseline)};
    row.warnings.insert(row.warnings.end(), health.warnings.begin(), health.warnings.end());
    row.details.merge(bench.counts());
    row.details.merge(health.readings);
    if (device.info().is_gpu) {
      row.details.set("device_bytes",
                      static_cast<int64_t>(free_before - std::min(free_before, device.free_bytes())));
    }
  }
  const auto timed_errors = bench.check_timed();
  row.error = worst_of(kernel_error, timed_errors[Bench::kKernel]);
  row.baseline_error = worst_of(baseline_error, timed_errors[Bench::kBaseline]);
  return {bench.plans(), bench.calls_per_region()};
}

void run_extra_check(Device& device, BenchSpec spec, const Part& check, const Announce& announce) {
  spec.dims = check.dims;
  spec.settings.check_only = true;
  try {
    Bench bench(device, spec, announce);
    for (const size_t side : {Bench::kKernel, Bench::kBaseline}) bench.check_direct(side);
  } catch (const CheckFailure& failure) {
    throw CheckFailure(failure.what(), " (in the ", check.name, " check)");
  }
}

void time_part(Device& device, BenchSpec spec, const Part& part, const Announce& announce, Row& row) {
  spec.dims = part.dims;
  Row alone;
  check_and_time(device, spec, announce, alone);
  if (!alone.timing) return;
  row.details.set(part.name + "_us", alone.timing->kernel_us());
  row.details.set(concat("baseline_", part.name, "_us"), alone.timing->baseline_us());
}

// Last, and on a bench of its own: tracing slows every later launch of the process.
void add_breakdown(Device& device, BenchSpec spec, const Plans& plans, const Announce& announce, Row& row) {
  spec.plans = plans;
  try {
    Bench bench(device, spec, announce);
    row.breakdown = bench.trace(Bench::kKernel);
    row.baseline_breakdown = bench.trace(Bench::kBaseline);
  } catch (const Unsupported& reason) {
    row.warnings.push_back(concat("no breakdown: ", reason.what()));
  }
}

void warn_about(const Timing& timing, Names& warnings) {
  if (timing.kernel_us() < kSuspiciousShareOfFloor * timing.floor_us) {
    warnings.push_back(concat("well under the floor of ", significant(timing.floor_us, 3),
                              " us: does every call do all its work?"));
  }
  const auto interval = timing.interval();
  if (!interval) {
    warnings.emplace_back("one round gives no interval");
  } else if (interval->high > kNoisyInterval * interval->low) {
    warnings.emplace_back("noisy: the speedup is not known to 5%");
  }
}

// First, and on a bench of its own, so that a row that fails any check still leaves its tensors.
void save_tensors(Device& device, BenchSpec spec, const Announce& announce, Row& row) {
  spec.settings.check_only = true;
  try {
    Bench(device, spec, announce).dump(row.spec);
  } catch (const UsageError& error) {
    row.warnings.push_back(concat("no dump: ", error.what()));
  }
}

// Returns the plans that ran.
Plans fill_row(Device& device, const BenchSpec& spec, const Announce& announce, Row& row) {
  if (!spec.settings.dump_folder.empty()) save_tensors(device, spec, announce, row);
  if (spec.settings.profile) {
    Bench bench(device, spec, announce);
    row.error = bench.profile();
    return bench.plans();
  }
  const Problem problem = spec.family->describe(spec.dims, "");
  for (const Part& check : problem.extra_checks) run_extra_check(device, spec, check, announce);
  const auto [plans, calls] = check_and_time(device, spec, announce, row);
  if (!row.timing) return plans;
  Timing& timing = *row.timing;
  for (const Part& part : problem.parts) time_part(device, spec, part, announce, row);
  if (problem.steps > 0) {
    row.details.set("step_us", timing.kernel_us() / static_cast<double>(problem.steps));
    row.details.set("baseline_step_us", timing.baseline_us() / static_cast<double>(problem.steps));
  }
  announce("measuring the floor");
  const Floor floor = measure_floor(device, problem, {spec.timer, spec.cache, calls});
  timing.floor_us = floor.us;
  timing.bound = floor.bound;
  timing.bytes = static_cast<double>(problem.bytes_read() + problem.bytes_written());
  timing.flops = problem.flops;
  warn_about(timing, row.warnings);
  return plans;
}

}  // namespace

Row run_case(Device& device, const Family& family, const Case& spec, const Settings& settings,
             const Announce& announce) {
  std::string activity = "setting up";
  const Announce track = [&](const std::string& next) {
    activity = next;
    announce(next);
  };
  try {
    const Implementation& kernel = family.implementation(spec.impl);
    const Implementation& baseline = family.implementation(spec.baseline);
    Row row{.spec = spec, .precision = kernel.precision, .baseline_precision = baseline.precision};
    if (kernel.precision != baseline.precision) {
      row.warnings.push_back(
          concat("precisions differ: ", kernel.precision, " against ", baseline.precision));
    }
    const BenchSpec bench{&family, spec.dims, {&kernel, &baseline}, spec.timer, spec.cache, settings};
    const Plans plans = fill_row(device, bench, track, row);
    if (settings.breakdown) add_breakdown(device, bench, plans, track, row);
    return row;
  } catch (const CheckFailure& failure) {
    return {spec, Status::wrong, failure.what()};
  } catch (const Unsupported& reason) {
    return {spec, Status::unsupported, reason.what()};
  } catch (const std::exception& fault) {
    return {spec, Status::crashed, concat("while ", activity, ": ", fault.what())};
  }
}

}  // namespace kbench
