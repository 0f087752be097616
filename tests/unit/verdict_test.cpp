#include "report/verdict.h"

#include "support/rows.h"

namespace kbench::testing {
namespace {

Reading noisy(double kernel_us, double baseline_us, double noise = 0.01, int rounds = 10) {
  static int64_t draws = 0;
  Row row{.spec = {"k", "s", {}, "tuned", "reference"}, .timing = Timing{}};
  for (int round = 0; round < rounds; ++round) {
    row.timing->kernel.push_back(kernel_us * seeded_value(normal(1, noise), 1, draws++));
    row.timing->baseline.push_back(baseline_us * seeded_value(normal(1, noise), 1, draws++));
  }
  row.timing->interval = speedup_interval(row.timing->kernel, row.timing->baseline);
  return Reading(row);
}

TEST(Verdict, NeverFlagsTheSameBuildAndAlwaysFlagsTenPercent) {
  for (int trial = 0; trial < 500; ++trial) {
    ASSERT_EQ(judge(noisy(10, 20), noisy(10, 20), 0.05).verdict, Verdict::same);
    ASSERT_EQ(judge(noisy(10, 20, 0.005), noisy(11, 20, 0.005), 0.05).verdict, Verdict::slower);
  }
  EXPECT_EQ(judge(noisy(10, 20), noisy(5, 20), 0.05).verdict, Verdict::faster);
}

Reading with_floor(Reading reading, double floor_us) {
  reading.floor_us = floor_us;
  return reading;
}

TEST(Verdict, TheFloorTellsASlowerMachineFromSlowerSharedCode) {
  const Reading before = with_floor(noisy(10, 20), 5);
  const Judgement machine = judge(before, with_floor(noisy(13, 26), 6.5), 0.05);
  EXPECT_EQ(machine.verdict, Verdict::same);
  EXPECT_TRUE(mentions(machine.note, "the machine got slower"));
  EXPECT_EQ(judge(before, with_floor(noisy(48, 96), 5), 0.05).verdict, Verdict::slower);
  EXPECT_EQ(judge(before, with_floor(noisy(48, 96), 6.5), 0.05).verdict, Verdict::slower);
  EXPECT_EQ(judge(before, with_floor(noisy(13, 20), 6.5), 0.05).verdict, Verdict::slower);
  EXPECT_EQ(judge(noisy(10, 20), noisy(13, 26), 0.05).verdict, Verdict::slower) << "without a floor";
}

TEST(Verdict, ThePowerCapExcusesOnlyItsOwnSwing) {
  const auto capped = [](Reading reading) {
    reading.is_power_capped = true;
    return reading;
  };
  EXPECT_EQ(judge(noisy(10, 20, 0.001), capped(noisy(11, 22, 0.001)), 0.05).verdict, Verdict::same);
  EXPECT_EQ(judge(noisy(10, 20, 0.001), capped(noisy(14, 28, 0.001)), 0.05).verdict, Verdict::slower);
}

TEST(Verdict, ALargeLossFailsHoweverFewTheRounds) {
  EXPECT_EQ(judge(noisy(10, 20, 0, 1), noisy(110, 20, 0, 1), 0.05).verdict, Verdict::slower);
}

TEST(Verdict, NoiseIsNoExcuseOnceTheRowWasMeasuredAgain) {
  Reading before = noisy(10, 20, 0.001);
  before.kernel.margin = before.speedup.margin = 0.5;
  const Reading after = noisy(14, 20, 0.001);
  EXPECT_TRUE(judge(before, after, 0.05).is_suspect);
  EXPECT_EQ(judge(before, after, 0.05, true).verdict, Verdict::slower);
  EXPECT_FALSE(moves_reference(&before, after, 0.05, false));
}

TEST(Verdict, ABaselineThatMovesAloneIsOnlyNoted) {
  const Judgement library = judge(noisy(10, 20), noisy(10, 12), 0.05);
  EXPECT_EQ(library.verdict, Verdict::same);
  EXPECT_TRUE(mentions(library.note, "the baseline got faster"));
}

TEST(Verdict, ADimensionAddedAtItsDefaultIsNoChange) {
  const auto with = [](const Dims& dims, const Names& at_default) {
    Row row{.spec = {.kernel = "k",
                     .shape = "s",
                     .dims = dims,
                     .impl = "a",
                     .baseline = "b",
                     .default_dims = at_default},
            .timing = Timing{{1, 1}, {2, 2}, Interval{2, 2}}};
    return Reading(row);
  };
  const Dims old{{"M", int64_t{8}}};
  EXPECT_EQ(judge(with(old, {}), with(old.with("batch", int64_t{1}), {"batch"}), 0.05).verdict,
            Verdict::same);
  EXPECT_EQ(judge(with(old, {}), with(old.with("batch", int64_t{2}), {}), 0.05).verdict,
            Verdict::inconclusive);
  EXPECT_EQ(judge(with(old, {"M"}), with(old.with("M", int64_t{9}), {"M"}), 0.05).verdict,
            Verdict::inconclusive);
}

TEST(Verdict, NoiseOrASingleRoundIsInconclusive) {
  EXPECT_EQ(judge(noisy(10, 20, 0.2), noisy(10.5, 20, 0.2), 0.05).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge(noisy(10, 20, 0, 1), noisy(20, 20, 0, 1), 0.05).verdict, Verdict::inconclusive);
}

TEST(Verdict, AReferenceMovesToANewFasterOrAcceptedRun) {
  const Reading reference = noisy(10, 20, 0.001);
  const Reading no_worse = noisy(10.2, 20, 0.001);
  EXPECT_TRUE(moves_reference(nullptr, reference, 0.05, false));
  EXPECT_TRUE(moves_reference(&reference, noisy(5, 20, 0.001), 0.05, false));
  EXPECT_FALSE(moves_reference(&reference, no_worse, 0.05, false));
  EXPECT_TRUE(moves_reference(&reference, no_worse, 0.05, true));

  Reading wrong = no_worse;
  wrong.status = Status::wrong;
  Reading untimed = no_worse;
  untimed.kernel = {};
  EXPECT_FALSE(moves_reference(nullptr, wrong, 0.05, true));
  EXPECT_FALSE(moves_reference(&reference, untimed, 0.05, true));
  EXPECT_TRUE(moves_reference(&untimed, no_worse, 0.05, false));
}

}  // namespace
}  // namespace kbench::testing
