#include "harness/occupancy.h"
#include "harness/wrong_places.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

constexpr int64_t kM = 70;
constexpr int64_t kN = 100;

// `result` gives an element from the right ones, and from what the output held.
template <class Result>
Row check_product(const Result& result) {
  return check_host_kernel(
      built_in("gemm"), concat("M=", kM, " N=", kN, " K=4 dtype=f32"), [&](const Call& call) {
        const auto right = [a = call.in("a"), b = call.in("b")](int64_t row, int64_t column) {
          double sum = 0;
          for (int64_t i = 0; row < kM && column < kN && i < 4; ++i)
            sum += a[row * 4 + i] * b[column * 4 + i];
          return sum;
        };
        for (int64_t i = 0; i < kM * kN; ++i)
          call.out("out").set(i, result(right, i / kN, i % kN, call.result("out")[i]));
      });
}

TEST(WhyWrong, SaysWhereTheWrongElementsLie) {
  const Row tail = check_product([](auto right, auto r, auto c, double) { return right(r, c) + (r >= 64); });
  EXPECT_TRUE(is_wrong(tail, "in rows 64 to 69"));
  ASSERT_TRUE(tail.wrong_elements);
  EXPECT_EQ(tail.wrong_elements->map.front(), std::string(34, '.'));
  EXPECT_EQ(tail.wrong_elements->map.back(), std::string(34, '#'));
  EXPECT_TRUE(is_wrong(check_product([](auto right, auto r, auto c, double) {
                         return right(r, c) + (c % 16 == 15 && r == 3);
                       }),
                       "in row 3, and in every column that is 15 modulo 16"));
}

TEST(WhyWrong, NamesLeadingAxesAndClaimsNoPeriodInNoise) {
  std::vector<bool> is_wrong(3000);
  for (size_t i = 2000; i < is_wrong.size(); ++i) is_wrong[i] = mix_bits(i) % 3 == 0;
  EXPECT_TRUE(locate_wrong("out", {3, 1, 1000}, is_wrong).where.ends_with("of the 1000 columns"));
  EXPECT_TRUE(locate_wrong("out", {3, 1, 1000}, is_wrong).where.starts_with("in axis-0 position 2"));
}

TEST(WhyWrong, RecognisesTheExpectedValuesMovedOrScaled) {
  EXPECT_TRUE(is_wrong(check_product([](auto right, auto r, auto c, double) { return right(r, c) / 8; }),
                       "scaled by 0.125"));
  EXPECT_TRUE(is_wrong(check_product([](auto right, auto r, auto c, double) { return right(r, c + 1); }),
                       "shifted by 1 element"));
  EXPECT_TRUE(is_wrong(check_product([](auto right, auto r, auto c, double) { return right(r + 2, c); }),
                       "shifted by 2 rows"));
  EXPECT_TRUE(is_wrong(check_product([](auto right, auto r, auto c, double) {
                         return right((r * kN + c) % kM, (r * kN + c) / kM);
                       }),
                       "the expected ones transposed"));
  EXPECT_TRUE(is_wrong(check_product([](auto right, auto r, auto c, double) {
                         return right(r - r % 8 + c % 8, c - c % 8 + r % 8);
                       }),
                       "within tiles of 8 by 8"));
  EXPECT_FALSE(is_wrong(check_product([](auto right, auto r, auto c, double) { return right(r, c) + 1; }),
                        "they are"));
}

TEST(WhyWrong, TellsARaceFromAReadOfTheOutput) {
  int calls = 0;
  EXPECT_TRUE(
      is_wrong(check_product([&](auto right, auto r, auto c, double) { return right(r, c) + ++calls; }),
               "differ from each other"));
  EXPECT_TRUE(
      is_wrong(check_product([](auto right, auto r, auto c, double held) { return right(r, c) + held; }),
               "reads an output before writing it"));
}

TEST(Launches, AreJoinedAndGetTheirOccupancy) {
  const MultiprocessorLimits h100{132, 2048, 32, 65536, 233'472, 1024};
  const auto launch = [](int64_t threads, int64_t registers, int64_t shared_bytes) {
    return KernelLaunch{"k", 1, {264, 1, 1}, {threads, 1, 1}, registers, shared_bytes};
  };
  const auto launches = summarise_launches({launch(256, 32, 0), launch(32, 16, 0), launch(256, 32, 0),
                                            launch(256, 128, 0), launch(128, 32, 100'000)},
                                           h100);
  Names seen;
  for (const KernelLaunch& one : launches)
    seen.push_back(concat(one.count, ' ', one.occupancy, ' ', one.occupancy_limit, ' ', one.waves));
  EXPECT_EQ(seen, (Names{"2 1 threads 0.25", "1 0.5 blocks 0.0625", "1 0.25 registers 1",
                         "1 0.125 shared memory 1"}));
}

}  // namespace
}  // namespace kbench::testing
