#include <set>

#include "results/statistics.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

TEST(DType, EveryBitPatternSurvivesARoundTrip) {
  for (const DType dtype : {DType::e4m3, DType::f16, DType::bf16, DType::e5m2, DType::e8m0, DType::e2m1}) {
    for (uint32_t bits = 0; bits < 1U << format_of(dtype).bits; ++bits) {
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
  EXPECT_EQ(decode(DType::e5m2, 0x7b), 57344);
  EXPECT_EQ(decode(DType::e8m0, 128), 2);
  EXPECT_EQ(decode(DType::e2m1, 0xf), -6);
  EXPECT_EQ(decode(DType::e2m1, 0x1), 0.5);
  EXPECT_TRUE(std::isnan(decode(DType::e4m3, 0xff)));
  EXPECT_TRUE(std::isnan(decode(DType::f16, 0xffff)));
}

TEST(DType, RoundsTiesToEvenAndSaturatesWhereThereIsNoInfinity) {
  EXPECT_EQ(round_to(DType::e4m3, 17), 16);
  EXPECT_EQ(round_to(DType::e4m3, 19), 20);
  EXPECT_EQ(round_to(DType::e4m3, -1e9), -448);
  EXPECT_EQ(round_to(DType::i4, -9.5), -8);
  EXPECT_EQ(round_to(DType::f16, 1e9), HUGE_VAL);
  EXPECT_EQ(round_to(DType::f32, 0.1), 0.1F);
}

TEST(Seeded, NormalValuesHaveTheirMomentsAndFollowTheSeed) {
  constexpr int kCount = 100'000;
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < kCount; ++i) {
    const double value = seeded_value(normal(5, 2), 7, i);
    sum += value;
    squares += (value - 5) * (value - 5);
  }
  EXPECT_NEAR(sum / kCount, 5, 0.03);
  EXPECT_NEAR(std::sqrt(squares / kCount), 2, 0.03);
  EXPECT_NE(seeded_value(normal(0, 1), 7, 0), seeded_value(normal(0, 1), 8, 0));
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

TEST(Seeded, APermutationHasEachValueOnceInEachRun) {
  for (const int64_t count : {1, 2, 5, 64, 1000}) {
    std::set<std::pair<int64_t, double>> seen;
    for (int64_t i = 0; i < 3 * count; ++i) {
      const double value = seeded_value(permutation(count), 7, i);
      ASSERT_TRUE(value >= 0 && value < count);
      seen.emplace(i / count, value);
    }
    EXPECT_EQ(seen.size(), 3 * count);
  }
  EXPECT_NE(seeded_value(permutation(1000), 7, 0), seeded_value(permutation(1000), 7, 1000));
}

TEST(Seeded, OffsetsAreSortedAndIntegersAndMasksKeepTheirBounds) {
  Samples bounds;
  Samples wholes;
  Samples kept;
  for (int i = 0; i < 1000; ++i) {
    bounds.push_back(seeded_value(offsets(1500), 7, i, 1000));
    wholes.push_back(seeded_value(integers(-2, 3), 7, i));
    kept.push_back(seeded_value(mask(0.25), 7, i));
  }
  EXPECT_TRUE(std::ranges::is_sorted(bounds));
  EXPECT_EQ(std::pair(bounds.front(), bounds.back()), std::pair(0.0, 1500.0));
  EXPECT_EQ(std::set(wholes.begin(), wholes.end()), (std::set<double>{-2, -1, 0, 1, 2}));
  EXPECT_NEAR(mean(kept), 0.25, 0.05);
}

TEST(DType, HasItsUsualNames) {
  EXPECT_EQ(find_dtype("fp16"), DType::f16);
  EXPECT_EQ(find_dtype("Float32"), DType::f32);
  EXPECT_EQ(find_dtype("torch.bfloat16"), DType::bf16);
  EXPECT_EQ(find_dtype("bool"), DType::boolean);
  EXPECT_EQ(find_dtype("tf32"), std::nullopt);
}

}  // namespace
}  // namespace kbench::testing
