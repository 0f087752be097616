#include "harness/race.h"

#include <gtest/gtest.h>

#include "kbench/values.h"

namespace kbench::testing {
namespace {

struct Outcome {
  double winner;
  int timings;
};

// Each timing is a candidate's true time, times the GPU's slowness after so many timings.
Outcome run_race(const std::vector<double>& times, const std::function<double(int)>& slowness) {
  int timings = 0;
  const size_t winner = race(times.size(), [&](size_t index) { return times[index] * slowness(timings++); });
  return {times[winner], timings};
}

TEST(Race, IsShortOnASteadyCard) {
  const auto [winner, timings] = run_race({101, 100, 150, 110}, [](int) { return 1; });
  EXPECT_EQ(winner, 100);
  EXPECT_EQ(timings, 4 + 2 * 3);
}

TEST(Race, ACardThatWarmsUpDoesNotFavourTheFirstCandidate) {
  EXPECT_EQ(run_race({100, 104, 103, 96, 110}, [](int timings) { return timings < 2 ? 1 : 1.15; }).winner,
            96);
}

TEST(Race, FindsALeadOfFivePercentUnderAWanderingPowerCap) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const auto slowness = [&](int timings) {
      return kb::seeded_value(kb::normal(1, 0.03), seed, timings / 3);
    };
    EXPECT_EQ(run_race({105, 108, 100, 105, 106, 110, 105, 107}, slowness).winner, 100) << seed;
  }
}

TEST(Race, EndsAmongEqualsOnANoisyCard) {
  const auto slowness = [](int timings) { return kb::seeded_value(kb::normal(1, 0.03), 1, timings); };
  EXPECT_LE(run_race({100, 100, 100}, slowness).timings, 3 + 48 * 3);
}

TEST(Race, TheFirstWinsWhereNothingIsTimed) {
  EXPECT_EQ(run_race({3, 2, 1}, [](int) { return 0; }).winner, 3);
}

}  // namespace
}  // namespace kbench::testing
