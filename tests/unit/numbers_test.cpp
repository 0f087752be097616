#include <random>

#include "core/statistics.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

TEST(DType, EveryBitPatternSurvivesARoundTrip) {
  for (const DType dtype : {DType::e4m3, DType::f16, DType::bf16}) {
    for (uint32_t bits = 0; bits < 1U << (8 * size_of(dtype)); ++bits) {
      const double value = decode(dtype, bits);
      if (std::isnan(value)) continue;
      ASSERT_EQ(encode(dtype, value), bits) << name_of(dtype);
    }
  }
}

TEST(DType, DecodesKnownValues) {
  EXPECT_EQ(decode(DType::e4m3, 0x7e), 448);
  EXPECT_EQ(decode(DType::e4m3, 0x01), 0x1p-9);
  EXPECT_EQ(decode(DType::f16, 0x7bff), 65504);
  EXPECT_EQ(decode(DType::f16, 0xfc00), -HUGE_VAL);
  EXPECT_EQ(decode(DType::bf16, 0xbf80), -1);
  EXPECT_TRUE(std::isnan(decode(DType::e4m3, 0xff)));
  EXPECT_TRUE(std::isnan(decode(DType::f16, 0xffff)));
}

TEST(DType, RoundsTiesToEvenAndSaturatesOnlyE4m3) {
  EXPECT_EQ(round_to(DType::e4m3, 17), 16);
  EXPECT_EQ(round_to(DType::e4m3, 19), 20);
  EXPECT_EQ(round_to(DType::e4m3, -1e9), -448);
  EXPECT_EQ(round_to(DType::f16, 1e9), HUGE_VAL);
  EXPECT_EQ(round_to(DType::f32, 0.1), 0.1F);
}

TEST(Seeded, NormalValuesHaveTheirMomentsAndFollowTheSeed) {
  constexpr int kCount = 100'000;
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < kCount; ++i) {
    const double value = seeded_value(normal(2, 5), 7, i);
    sum += value;
    squares += (value - 5) * (value - 5);
  }
  EXPECT_NEAR(sum / kCount, 5, 0.03);
  EXPECT_NEAR(std::sqrt(squares / kCount), 2, 0.03);
  EXPECT_NE(seeded_value(normal(1), 7, 0), seeded_value(normal(1), 8, 0));
}

TEST(Comparison, SummarisesKnownErrors) {
  const std::vector<double> expected(1000, 2.0);
  std::vector<float> actual(1000, 2.25F);
  actual[7] = 4;
  const ErrorTally tally =
      tally_on_host({{actual.data(), DType::f32}, {expected.data()}, nullptr, 1000, 0, 0, 1});
  const ErrorSummary summary = summarise(tally, 1000);
  EXPECT_EQ(tally.sums.violations, 1);
  EXPECT_EQ(tally.sums.first_violation, 7);
  EXPECT_EQ(summary.max_abs, 2);
  EXPECT_EQ(summary.max_rel, 1);
  EXPECT_NEAR(summary.p99_abs, 0.25, 0.25 / 16);
  EXPECT_NEAR(summary.rel_l2, std::sqrt((999 * 0.0625 + 4) / 4000), 1e-12);
}

TEST(Comparison, NanNeverPassesHoweverWideTheLimit) {
  const double expected = 1;
  const float slack = 1e30F;
  const float actual = NAN;
  EXPECT_EQ(tally_on_host({{&actual, DType::f32}, {&expected}, &slack, 1, 1e30, 1e30, 1e30}).sums.violations,
            1);
}

TEST(Statistics, TheIntervalHoldsTheTrueSpeedupAbout95TimesIn100) {
  std::mt19937 random(1);
  std::lognormal_distribution noise(0.0, 0.03);
  int held = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    Samples kernel;
    Samples baseline;
    for (int round = 0; round < 10; ++round) {
      kernel.push_back(noise(random));
      baseline.push_back(2 * noise(random));
    }
    const Interval interval = speedup_interval(kernel, baseline).value();
    held += interval.low <= 2 && 2 <= interval.high ? 1 : 0;
  }
  EXPECT_GE(held, 1880);
  EXPECT_LE(held, 1980);
  EXPECT_FALSE(speedup_interval({1}, {2}));
}

}  // namespace
}  // namespace kbench::testing
