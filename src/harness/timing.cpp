#include "harness/timing.h"

#include <algorithm>

namespace kbench {
namespace {

// Long enough to drown the cost of starting a region, short enough for many rounds.
constexpr double kAdaptiveRegionUs = 10'000;
// Enough to show a kernel that is right only once.
constexpr int64_t kCheckOnlyIters = 2;

std::string describe(Conduct conduct) {
  return conduct == Conduct::uncapturable
             ? "cannot be captured in a graph, as when a call synchronises or uses the default stream"
             : "launches work on another stream than the one it is given";
}

bool can_see(Timer timer, Conduct conduct) {
  if (conduct == Conduct::stream_ordered || timer == Timer::wall) return true;
  return conduct == Conduct::uncapturable && timer != Timer::graph;
}

// Returns whether each side can be captured.
std::vector<bool> choose_timer(Bench& bench, TimedPath& path) {
  std::vector<bool> capturable;
  path.timer = bench.spec().timer;
  for (Side& side : bench.sides()) {
    const Conduct conduct = find_conduct(bench, side);
    capturable.push_back(conduct == Conduct::stream_ordered);
    if (can_see(path.timer, conduct)) continue;
    const std::string cause = concat(side.implementation().name, " ", describe(conduct));
    if (!bench.spec().timer_is_default)
      throw Unsupported("the ", name_of(path.timer), " timer cannot see all its work: ", cause,
                        "; use --timer wall");
    path.timer = Timer::wall;
    path.why_timer_moved = cause;
  }
  // Both sides wait after each call, or neither does.
  if (path.timer == Timer::wall && std::ranges::count(capturable, false) > 0)
    capturable.assign(capturable.size(), false);
  return capturable;
}

void choose_counts(Bench& bench, TimedPath& path) {
  const Settings& settings = bench.spec().settings;
  double slower_us = 0;
  if (!settings.check_only && (!settings.iters || !settings.warmup)) {
    for (const Side& side : bench.sides()) {
      side.doing("timing", [&] {
        slower_us = std::max(slower_us, estimate_call_us(bench.device(), side.launches().front()));
      });
    }
  }
  const int64_t fitting = calls_to_fill(kAdaptiveRegionUs, slower_us, kMaxAdaptiveIters);
  path.iters = settings.check_only ? kCheckOnlyIters : settings.iters.value_or(fitting);
  path.warmup = settings.check_only ? 0 : settings.warmup.value_or(fitting / 4);
}

}  // namespace

Conduct find_conduct(Bench& bench, Side& side) {
  if (bench.spec().avoids_capture) return Conduct::uncapturable;
  if (bench.device().stream() == nullptr) return Conduct::stream_ordered;
  return side.doing(kCapturing, [&] {
    side.reset(1, kNanPoison);
    const Capture capture = bench.device().try_capture(side.launches().front());
    if (capture == Capture::refused) return Conduct::uncapturable;
    const bool nothing_ran =
        bench.rotation().is_untouched(kNanPoison) && side.is_workspace_untouched(kNanPoison);
    return capture == Capture::recorded && nothing_ran ? Conduct::stream_ordered : Conduct::uses_other_stream;
  });
}

TimedPath record_timed_path(Bench& bench) {
  TimedPath path;
  const std::vector<bool> capturable = choose_timer(bench, path);
  bench.rotation().reset(bench.rotation().length(), kNanPoison);
  choose_counts(bench, path);
  const int64_t calls = path.timer == Timer::event ? 1 : std::min(path.iters, bench.most_calls_per_region());
  for (Side& side : bench.sides()) {
    side.doing("warming up", [&] {
      const std::vector<Launch>& launches = side.launches();
      bench.device().synchronize();
      for (int64_t call = 0; call < path.warmup; ++call) launches[call % launches.size()]();
      bench.device().synchronize();
      path.regions.push_back(side.record({path.timer, calls, capturable[path.regions.size()]}));
    });
  }
  return path;
}

PairedSamples time_sides(Bench& bench, const TimedPath& path) {
  const BenchSpec& spec = bench.spec();
  bench.originals().draw(0, parse_enum<Pattern>(spec.settings.distribution));
  bench.rotation().reset(bench.rotation().length(), kNanPoison);
  const auto timer_of = [&](Side& side) {
    return [&] { return side.time(path.of(bench, side), spec.cache); };
  };
  // The first run of a region pays for its upload.
  for (Side& side : bench.sides()) side.doing("timing", timer_of(side));
  bench.announce(concat("timing ", bench.kernel().implementation().name, " against ",
                        bench.baseline().implementation().name));
  return run_rounds({.kernel = timer_of(bench.kernel()),
                     .baseline = timer_of(bench.baseline()),
                     .regions_per_round = ceil_div(path.iters, path.calls_per_region()),
                     .calls_per_region = path.calls_per_region(),
                     .is_power_capped = [&] { return bench.device().health().is_power_capped(); }},
                    spec.settings);
}

}  // namespace kbench
