#include "report/verdict.h"

#include "support/rows.h"

namespace kbench::testing {
namespace {

Reading noisy(double kernel_us, double baseline_us, double noise = 0.01, int rounds = 10) {
  static int64_t draws = 0;
  Row row{.spec = {"k", "s", {}, "tuned", "reference"}, .timing = Timing{}};
  for (int round = 0; round < rounds; ++round) {
    row.timing->kernel.push_back(kernel_us * seeded_value(normal(noise, 1), 1, draws++));
    row.timing->baseline.push_back(baseline_us * seeded_value(normal(noise, 1), 1, draws++));
  }
  return Reading(row);
}

TEST(Verdict, NeverFlagsTheSameBuildAndAlwaysFlagsTenPercent) {
  for (int trial = 0; trial < 500; ++trial) {
    ASSERT_EQ(judge(noisy(10, 20), noisy(10, 20), 0.05).verdict, Verdict::same);
    ASSERT_EQ(judge(noisy(10, 20, 0.005), noisy(11, 20, 0.005), 0.05).verdict, Verdict::slower);
  }
  EXPECT_EQ(judge(noisy(10, 20), noisy(5, 20), 0.05).verdict, Verdict::faster);
}

TEST(Verdict, TheBaselineTellsASlowerMachineFromASlowerKernel) {
  const Judgement machine = judge(noisy(10, 20), noisy(13, 26), 0.05);
  EXPECT_EQ(machine.verdict, Verdict::same);
  EXPECT_TRUE(mentions(machine.note, "the machine got slower"));
  EXPECT_EQ(judge(noisy(10, 20), noisy(26, 26), 0.05).verdict, Verdict::slower);
  const Judgement library = judge(noisy(10, 20), noisy(10, 12), 0.05);
  EXPECT_EQ(library.verdict, Verdict::same);
  EXPECT_TRUE(mentions(library.note, "the baseline got faster"));
}

TEST(Verdict, NoiseOrASingleRoundIsInconclusive) {
  EXPECT_EQ(judge(noisy(10, 20, 0.2), noisy(10.5, 20, 0.2), 0.05).verdict, Verdict::inconclusive);
  EXPECT_EQ(judge(noisy(10, 20, 0, 1), noisy(20, 20, 0, 1), 0.05).verdict, Verdict::inconclusive);
}

}  // namespace
}  // namespace kbench::testing
