#include "harness/best_baseline.h"

#include "harness/race.h"
#include "harness/timing.h"

namespace kbench {
namespace {

struct Runner {
  Side* side;
  Side::Recording recording;
  Samples times_us{};
};

Runner enter(Bench& bench, const Implementation& implementation) {
  constexpr double kRegionUs = 2000;
  Side& side = bench.add_side({&implementation, true});
  bench.check_call(side);
  const bool capturable = find_conduct(bench, side) == Conduct::stream_ordered;
  const Timer timer = bench.spec().timer;
  if (!capturable && timer != Timer::wall) throw Unsupported("the ", name_of(timer), " timer cannot see it");
  const int64_t calls =
      calls_to_fill(kRegionUs, estimate_call_us(bench.device(), side.launches().front()),
                    timer == Timer::event ? 1 : std::min(kMaxAdaptiveIters, bench.most_calls_per_region()));
  Runner runner{&side, side.record({timer, calls, capturable})};
  runner.recording.region->run();
  return runner;
}

}  // namespace

Entrant find_best_baseline(Device& device, const BenchSpec& spec, const Implementation& kernel,
                           const Announce& announce, Details& details) {
  Bench bench(device, spec, {}, announce);
  std::vector<Runner> runners;
  Names left_out;
  for (const Implementation& other : spec.family->implementations) {
    if (&other == &kernel || other.precision != kernel.precision) continue;
    try {
      runners.push_back(enter(bench, other));
    } catch (const StrayWrite&) {
      throw;
    } catch (const std::exception& reason) {
      device.synchronize();  // throws if the device itself is lost
      left_out.push_back(concat(other.name, " (", printable(split(reason.what(), "\n").back(), 200), ")"));
    }
  }
  if (runners.empty())
    throw Unsupported("no other implementation can be its baseline here: ", join(left_out, "; "));

  bench.rotation().reset(bench.rotation().length(), kNanPoison);
  announce("racing the baselines");
  const auto time = [&](size_t index) {
    auto& [side, recording, times_us] = runners[index];
    return times_us.emplace_back(side->time(recording, spec.cache));
  };
  const Side& winner = *runners[race(runners.size(), time)].side;
  Names field;
  for (const auto& [side, recording, times_us] : runners)
    field.push_back(side->implementation().name +
                    (times_us.empty() ? "" : concat(' ', significant(median(times_us), 4), " us")));
  details.set("baselines_raced", join(field, ", "));
  if (!left_out.empty()) details.set("baselines_left_out", join(left_out, "; "));
  return {&winner.implementation(), true, winner.plan()};
}

}  // namespace kbench
