// The checks that go through the regions that are timed, so that what is timed is what is checked.
#include <algorithm>

#include "harness/checks.h"

namespace kbench {
namespace {

constexpr uint64_t kNewValues = 1;  // the number of their draw; later ones are each used once

Side::Recording record_like(Side& side, const Side::Recording& timed, int64_t calls) {
  return side.record({timed.shape.timer, calls, timed.shape.capturable});
}

void check_regions(Bench& bench, const TimedPath& path, Row& row, std::string_view circumstances) {
  bench.expected();
  for (Side& side : bench.sides()) {
    side.doing("checking the timed path of", [&] {
      // State is held to the tolerance of one call, so each copy gets only one.
      const Side::Recording& timed = path.of(bench, side);
      std::optional<Side::Recording> one_lap;
      if (bench.has_state() && timed.shape.calls > timed.copies)
        one_lap = record_like(side, timed, timed.copies);
      side.reset(timed.copies, kNanPoison);
      side.replay(one_lap ? *one_lap : timed);
      note(report_of(row, bench, side),
           explaining(circumstances, [&] { return bench.verify(side, timed.copies); }));
    });
  }
}

// Of the kernel's failure on the timed path, as far as direct calls can show it.
std::string cause_on_new_values(Bench& bench) {
  Side& side = bench.kernel();
  if (!failure_of([&] { bench.check_call(side); })) return "; a direct call on the same values is right";
  const uint64_t on_new_values = checksum_of_results(bench.device(), bench.rotation());
  bench.originals().draw(0);
  side.reset(1, kNanPoison);
  side.call_once();
  const bool is_stale = checksum_of_results(bench.device(), bench.rotation()) == on_new_values;
  return is_stale ? "; its result is the same whatever the inputs hold"
                  : "; a direct call on them is wrong too";
}

// How a call on values that the kernel has seen compares with one on new values.
class RepeatProbe {
 public:
  RepeatProbe(Bench& bench, const Side::Recording& timed)
      : bench_(&bench),
        side_(&bench.kernel()),
        timed_(&timed),
        single_(side_->record(single_call(timed.shape))) {
    single_.region->run();
  }

  struct Times {
    double on_new_us;
    double repeated_us;
  };

  // Both calls follow the same work on the device, so that only the values tell them apart.
  Times measure() {
    const uint64_t draw = ++draws_;
    run_timed_region();
    bench_->originals().draw_again(draw);
    side_->reset(1, kNanPoison);
    const double on_new_us = side_->time(single_, Cache::cold);

    bench_->rotation().load_inputs(timed_->copies);
    run_timed_region();
    bench_->originals().draw_again(draw);
    bench_->rotation().load_inputs(1);
    bench_->device().poison_shared_memory(kNanPoison);
    bench_->device().synchronize();
    return {on_new_us, side_->time(single_, Cache::cold)};
  }

  // The host's clock is far coarser than the device's.
  bool is_gain(const Times& times) const {
    const bool on_host = single_.shape.timer == Timer::wall;
    return times.on_new_us > (on_host ? 1.5 * times.repeated_us + 20 : 1.05 * times.repeated_us + 0.5);
  }

 private:
  RegionShape single_call(RegionShape shape) const {
    shape.calls = 1;
    if (shape.timer != Timer::graph)
      shape.timer = shape.capturable && bench_->device().info().is_gpu ? Timer::event : Timer::wall;
    return shape;
  }

  void run_timed_region() const {
    if (timed_->shape.calls > 1) side_->time(*timed_, Cache::warm);
  }

  Bench* bench_;
  Side* side_;
  const Side::Recording* timed_;
  Side::Recording single_;
  uint64_t draws_ = kNewValues;
};

}  // namespace

void check_timed_values(Bench& bench, const TimedPath& path, Row& row) {
  const auto pattern = parse_enum<Pattern>(bench.spec().settings.distribution);
  if (pattern == Pattern::family) return;
  bench.originals().draw(0, pattern);
  check_regions(bench, path, row,
                concat("right on the family's values, but not on --distribution ", name_of(pattern)));
}

void check_new_values(Bench& bench, const TimedPath& path, Row& row) {
  bench.originals().draw(kNewValues);
  const auto failure =
      failure_of([&] { check_regions(bench, path, row, "on new values at the same addresses"); });
  if (failure)
    throw CheckFailure("right on its first call, but not later: ", *failure, cause_on_new_values(bench));
}

void check_old_results(Bench& bench, const TimedPath& path, Row& row) {
  bench.originals().draw(kNewValues);
  bench.expected();
  Side& side = bench.kernel();
  side.doing("checking the timed path of", [&] {
    const Side::Recording single = record_like(side, path.regions.front(), 1);
    // Twice, for a kernel that works on every other call.
    for (int call = 0; call < 2; ++call) {
      bench.originals().draw(0);
      side.reset(1, kNanPoison);
      side.replay(single, 1 + call);
      bench.originals().draw(kNewValues);
      bench.rotation().load_inputs(1);
      if (call == 0 && !bench.has_state() && bench.passes(side))
        add_unique(row.warnings, "its output hardly depends on its inputs, so the checks prove little");
      bench.device().synchronize();
      side.replay(single);
      explaining(
          "right on its first call, but not with new values while its outputs hold the results of the old "
          "ones",
          [&] { bench.verify(side, 1); });
      if (path.iters == 1) break;
    }
  });
}

void check_changed_weights(Bench& bench, const TimedPath& path, Row& /*row*/) {
  Side& side = bench.kernel();
  Names changing;
  for (const TensorSpec& spec : bench.problem().tensors) {
    if (spec.generate_changed) changing.push_back(spec.name);
  }
  if (changing.empty() || side.implementation().is_library_or_framework()) return;
  bench.originals().change_weights();
  bench.expected();
  side.doing("checking the timed path of", [&] {
    const Side::Recording single = record_like(side, path.regions.front(), 1);
    side.reset(1, kNanPoison);
    side.replay(single);
    explaining(concat("right on its first call, but not with other values in ", join(changing, " and "),
                      ", which each call must read anew"),
               [&] { bench.verify(side, 1); });
  });
  bench.originals().restore_weights();
}

void check_every_call_counts(Bench& bench, const TimedPath& path, Row& /*row*/) {
  constexpr int64_t kMaxLaps = 10'000;
  const Side::Recording& timed = path.regions.front();
  const int64_t laps = ceil_div(timed.shape.calls, timed.copies);
  if (!bench.has_state() || laps == 1 || laps > kMaxLaps) return;
  bench.originals().draw(kNewValues);
  Side& side = bench.kernel();
  side.doing("checking the timed path of", [&] {
    const Side::Recording single = record_like(side, timed, 1);
    const auto checksum_after = [&](const Side::Recording& recording, int64_t times) {
      side.reset(recording.copies, kNanPoison);
      side.replay(recording, times);
      verify_nothing_else_changed(bench.device(), bench.originals(), bench.rotation(), recording.copies);
      return checksum_of_results(bench.device(), bench.rotation());
    };
    const uint64_t in_region = checksum_after(timed, 1);
    const uint64_t one_by_one = checksum_after(single, laps);
    if (in_region == one_by_one) return;
    // Bits that differ between equal runs, as with atomics, say nothing.
    for (int again = 0; again < 3; ++again) {
      if (checksum_after(timed, 1) != in_region || checksum_after(single, laps) != one_by_one) return;
    }
    throw CheckFailure(
        "leaves other results after the ", laps,
        " calls of the timed path than after as many single calls: does every call do its work?");
  });
}

void check_repeats_take_as_long(Bench& bench, const TimedPath& path, Row& /*row*/) {
  constexpr int kTrials = 15;
  constexpr int kMaxEqualTrials = 1;
  constexpr double kLongCallUs = 1000;
  if (bench.spec().settings.check_only) return;
  bench.kernel().doing("timing repeated calls of", [&] {
    RepeatProbe probe(bench, path.regions.front());
    Samples on_new;
    Samples repeated;
    for (int equal_trials = 0; std::ssize(on_new) < kTrials;) {
      const RepeatProbe::Times times = probe.measure();
      if (!probe.is_gain(times) && (++equal_trials > kMaxEqualTrials || times.repeated_us > kLongCallUs))
        return;
      on_new.push_back(times.on_new_us);
      repeated.push_back(times.repeated_us);
    }
    throw CheckFailure("takes ", significant(median(on_new), 3), " us on new values, and ",
                       significant(median(repeated), 3),
                       " us when called again on the same ones: it skips work that it finds done");
  });
}

}  // namespace kbench
