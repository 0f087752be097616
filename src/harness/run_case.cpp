#include "harness/run_case.h"

#include <algorithm>

#include "harness/best_baseline.h"
#include "harness/checks.h"
#include "harness/dump.h"
#include "harness/early_drop.h"
#include "harness/floor.h"
#include "harness/gradient_check.h"
#include "harness/remarks.h"

namespace kbench {
namespace {

// One case on its way to a row. Each step has a bench of its own, and only one at a time holds memory.
struct CaseRun {
  Device& device;
  const Announce& announce;
  BenchSpec spec;
  std::vector<Entrant> entrants;  // the kernel, then the baseline

  CaseRun on(const Dims& dims) const {
    CaseRun other = *this;
    other.spec.dims = dims;
    for (Entrant& entrant : other.entrants) entrant.plan.reset();
    return other;
  }

  BenchSpec untimed() const {
    BenchSpec checking = spec;
    checking.settings.check_only = true;
    return checking;
  }

  // First, so that a row that fails any check still leaves its tensors.
  void save_tensors(Row& row) const {
    try {
      Bench bench(device, untimed(), {entrants.front()}, announce);
      dump_first_call(bench, row.spec);
    } catch (const UsageError& error) {
      row.dump_error = error.what();
    }
  }

  // The kernel alone, for a profiler or a sanitizer to watch.
  void call_under_tool(Row& row) const {
    Bench bench(device, spec, {entrants.front()}, announce);
    Side& side = bench.kernel();
    bench.expected();
    side.doing(spec.settings.profile ? "profiling" : "checking", [&] {
      side.reset(1, kNanPoison);
      if (spec.settings.profile && spec.cache == Cache::cold) device.empty_cache();
      device.synchronize();
      side.call_once(
          [&](const Launch& launch) { spec.settings.profile ? device.profile(launch) : launch(); });
      row.kernel_side.error = bench.verify(side, 1).error;
    });
  }

  void run_extra_check(const Variant& check, Row& row) const {
    const CaseRun shorter = on(check.dims);
    Bench bench(device, shorter.untimed(), shorter.entrants, announce);
    Row own;
    if (const auto failure = failure_of([&] {
          check_first_call(bench, own);
          for (const DirectCheck& later : kChecksAfterTiming) later.run(bench, own);
        })) {
      throw CheckFailure(*failure, " (in the ", check.name, " check)");
    }
    for (const std::string& warning : own.warnings) add_unique(row.warnings, warning);
    if (own.fails_harder_input) row.fails_harder_input = true;
  }

  // What the floor must be measured like.
  struct Measured {
    RegionShape region;
    std::optional<double> flops_per_us;
    bool has_launches = false;
  };

  Measured time_bench(Bench& bench, const TimedPath& path, const Problem& problem, Row& row) const {
    const auto peak = PeakRate::for_problem(device, problem);
    auto [kernel, baseline] = time_sides(bench, path);
    const Health health = device.health();
    Measured measured{path.regions.front().shape, {}};
    // Both sides, since together they set the clock that the rounds had.
    const auto time_round = [&] {
      bench.baseline().time(path.regions.back(), spec.cache);
      return bench.kernel().time(path.regions.front(), spec.cache);
    };
    if (peak) measured.flops_per_us = peak->under(time_round, median(kernel));
    const auto interval = speedup_interval(kernel, baseline, device.run_to_run_margin());
    row.timing = Timing{std::move(kernel), std::move(baseline), interval};
    row.warnings.insert(row.warnings.end(), health.warnings.begin(), health.warnings.end());
    row.details.merge(
        {{"warmup", path.warmup}, {"iters", path.iters}, {"copies", bench.rotation().length()}});
    row.details.merge(health.readings);
    measured.has_launches =
        std::ranges::all_of(path.regions, [](const auto& side) { return side.shape.capturable; });
    for (Side& side : bench.sides()) {
      if (measured.has_launches)
        report_of(row, bench, side).launches = side.doing(
            "listing the launches of", [&] { return device.list_launches(side.launches().front()); });
    }
    return measured;
  }

  // Leaves in `entrants` the plans that ran.
  Measured check_and_time(const Problem& problem, Row& row) {
    const size_t free_before = device.free_bytes();
    Bench bench(device, spec, entrants, announce);
    entrants.front().plan = bench.kernel().plan();
    entrants.back().plan = bench.baseline().plan();
    if (bench.is_checked()) {
      for (const DirectCheck& check : kChecksBeforeTiming) check.run(bench, row);
    }
    describe_sides(bench, row);

    const TimedPath path = record_timed_path(bench);
    if (path.timer != spec.timer) {
      row.default_timer = std::exchange(row.spec.timer, path.timer);
      row.warnings.push_back(
          concat("both sides moved to the ", name_of(path.timer), " timer: ", path.why_timer_moved));
    }
    if (row.spec.speedup_to_beat > 0) drop_if_slow(bench, path, row.spec.speedup_to_beat);
    Measured measured;
    if (!spec.settings.check_only) {
      measured = time_bench(bench, path, problem, row);
      const size_t taken = free_before - std::min(free_before, device.free_bytes());
      if (device.info().is_gpu) row.details.set("device_bytes", static_cast<int64_t>(taken));
    }
    if (!bench.is_checked()) {
      row.unchecked = true;
      return measured;
    }
    for (const TimedPathCheck& check : kChecksOfTheTimedPath) check.run(bench, path, row);
    // A shape with extra checks is too slow or too forgiving for these, so they run on those.
    if (!problem.extra_checks.empty()) return measured;
    for (const DirectCheck& check : kChecksAfterTiming) check.run(bench, row);
    return measured;
  }

  void time_part(const Variant& part, Row& row) const {
    CaseRun alone = on(part.dims);
    Row own;
    alone.check_and_time(spec.family->describe(part.dims, ""), own);
    row.details.set(part.name + "_us", own.timing->kernel_us());
    row.details.set(concat("baseline_", part.name, "_us"), own.timing->baseline_us());
  }

  // Last: tracing slows every later launch of the process.
  void add_trace(Row& row) const {
    try {
      Bench bench(device, spec, entrants, announce);
      row.spoils_worker = true;
      for (Side& side : bench.sides()) {
        const bool capturable = find_conduct(bench, side) == Conduct::stream_ordered;
        const Trace trace =
            side.doing("tracing", [&] { return device.trace(side.launches().front(), capturable); });
        SideReport& report = report_of(row, bench, side);
        if (report.launches.empty()) report.launches = trace.launches;
        if (spec.settings.breakdown) add_breakdown(trace.spans, report);
      }
    } catch (const Unsupported& reason) {
      row.warnings.push_back(
          concat(spec.settings.breakdown ? "no breakdown: " : "no launches: ", reason.what()));
    }
  }

  // False for a timed row whose launches only a trace can show.
  bool measure(Row& row) {
    const Problem problem = spec.family->describe(spec.dims, entrants.front().implementation->precision);
    for (const Variant& check : problem.extra_checks) run_extra_check(check, row);
    const Measured measured = check_and_time(problem, row);
    if (row.spec.pass == Pass::forward)
      check_gradients(device, spec, *entrants.front().implementation, announce, row);
    if (!row.timing) return true;
    for (const Variant& part : problem.parts) time_part(part, row);
    announce("measuring the floor");
    add_work(problem, measure_floor(device, problem, measured.region, spec.cache, measured.flops_per_us),
             row);
    return measured.has_launches;
  }
};

void fill_row(Device& device, const Family& family, const Settings& settings, const Announce& announce,
              const std::shared_ptr<Failures>& failures, Row& row) {
  const Case& spec = row.spec;
  const Implementation& kernel = family.implementation(spec.impl);
  CaseRun run{device,
              announce,
              {&family, spec.dims, spec.timer, spec.timer_is_default, spec.avoids_capture, spec.cache,
               settings, failures, !spec.shares_process},
              {{&kernel}}};
  if (spec.pass != Pass::forward)
    run.spec.dims = enter_backward_pass(device, run.spec, kernel, announce, row);
  if (!settings.dump_folder.empty()) run.save_tensors(row);
  row.kernel_side.precision = kernel.precision;
  if (settings.profile || !settings.sanitize.empty()) return run.call_under_tool(row);
  if (!settings.check_only) device.prepare_to_time(!spec.shares_process);

  const bool races =
      spec.baseline == kBestBaseline && !contains(names_of(family.implementations), kBestBaseline);
  run.entrants.push_back(races ? find_best_baseline(device, run.spec, kernel, announce, row.details)
                               : Entrant{&family.implementation(spec.baseline), true});
  const Implementation& baseline = *run.entrants.back().implementation;
  if (races) row.best_baseline = baseline.name;
  row.baseline_kind = name_of(baseline.kind);
  row.baseline_side.precision = baseline.precision;
  if (kernel.precision != baseline.precision)
    row.warnings.push_back(concat("precisions differ: ", kernel.precision, " against ", baseline.precision));
  const bool has_launches = run.measure(row);
  if (!spec.shares_process && (!has_launches || settings.breakdown)) run.add_trace(row);
  warn_of_spills(row);
  if (!kernel.artifact.empty() && family.draw_inputs && baseline.name == family.default_baseline)
    note_borrowed_kernels(row);
}

bool is_judged(const Row& row) {
  if (row.spec.pass != Pass::forward) return false;
  return row.status == Status::ok || (row.status == Status::wrong && !row.spoils_worker);
}

void add_public_verdict(const Implementation& kernel, const Announce& announce, Row& row) {
  if (!kernel.passes_public_rule) return;
  announce("applying KernelBench's own rule");
  try {
    row.kernelbench_passes = kernel.passes_public_rule(row.spec.dims);
  } catch (const std::exception& obstacle) {
    row.warnings.push_back(concat("no verdict by KernelBench's rule: ", split(obstacle.what(), "\n").back()));
  }
}

}  // namespace

Row run_case(Device& device, const Family& family, const Case& spec, const Settings& settings,
             const Announce& announce) {
  std::string activity = "setting up";
  const Announce track = [&](const std::string& next) {
    activity = next;
    announce(next);
  };
  device.take_complaints();
  Row row{spec};
  const auto failures = std::make_shared<Failures>();
  const auto end_as = [&](Status status, std::string message) {
    row = {.spec = spec, .status = status, .message = std::move(message), .dump_error = row.dump_error};
  };
  try {
    fill_row(device, family, settings, track, failures, row);
  } catch (const StrayWrite& failure) {
    end_as(Status::wrong, failure.what());
    row.spoils_worker = true;
  } catch (const CheckFailure& failure) {
    end_as(Status::wrong, failure.what());
    // The latest place may be that of a failure which was only a warning.
    const auto& place = failures->latest_place;
    if (place && row.message.find(place->where) != std::string::npos) row.wrong_elements = place;
  } catch (const Dropped& dropped) {
    end_as(Status::unsupported, dropped.what());
    row.details.set(kDroppedSpeedup, dropped.speedup);
  } catch (const Unsupported& reason) {
    end_as(Status::unsupported, reason.what());
  } catch (const std::exception& fault) {
    end_as(Status::crashed, concat("while ", activity, ": ", fault.what()));
    if (const Names complaints = device.take_complaints(); !complaints.empty())
      row.message += "; " + complaints.back();
  }
  if (is_judged(row) && !settings.profile && settings.sanitize.empty())
    add_public_verdict(family.implementation(spec.impl), announce, row);
  return row;
}

}  // namespace kbench
