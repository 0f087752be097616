#include "harness/early_drop.h"

#include <algorithm>

namespace kbench {

void drop_if_slow(Bench& bench, const TimedPath& path, double speedup_to_beat) {
  constexpr int kRuns = 3;
  // Noise only adds time, so the fastest of a few runs is near the truth. This covers what is left.
  constexpr double kMargin = 1.25;
  bench.originals().draw(0, parse_enum<Pattern>(bench.spec().settings.distribution));
  bench.rotation().reset(bench.rotation().length(), kNanPoison);
  const auto fastest_us = [&](Side& side) {
    return side.doing("timing", [&] {
      double least = HUGE_VAL;
      for (int run = 0; run < kRuns; ++run)
        least = std::min(least, side.time(path.of(bench, side), bench.spec().cache));
      return least;
    });
  };
  const double kernel_us = fastest_us(bench.kernel());
  const double speedup = fastest_us(bench.baseline()) / kernel_us;
  if (kMargin * speedup >= speedup_to_beat) return;
  throw Dropped(concat("dropped at about ", significant(speedup, 2), "x, where another variant has ",
                       significant(speedup_to_beat, 3), "x"),
                kMargin * speedup);
}

}  // namespace kbench
