// w4a16, block-scaled gemm and grouped_gemm on seeded random sizes.
#include "common/cublaslt.h"
#include "gpu/gpu_test.h"

namespace kbench::testing {
namespace {

using QuantisedGemms = GpuTest;

TEST_F(QuantisedGemms, W4a16IsRightOnRandomDimensions) {
  const Family family = built_in("w4a16");
  const Family crowded = on_few_multiprocessors(family);
  for (int i = 0; i < 40; ++i) {
    const int64_t group = 32 << between(0, 2);
    const std::string dims =
        concat("M=", between(1, i % 2 == 0 ? 16 : 80), " N=", between(1, 700), " K=", group * between(1, 60),
               " group=", group, " dtype=", one_of({"bf16", "f16"}));
    EXPECT_TRUE(is_ok(check_case(gpu(), i % 4 < 2 ? family : crowded, dims, "tuned", "cublaslt")));
  }
}

TEST_F(QuantisedGemms, BlockScalesAreRightOnRandomDimensions) {
  if (gpu().info().major != 9) GTEST_SKIP() << "needs a Hopper GPU";
  const Family family = with_random_tuning(built_in("gemm"));
  for (int i = 0; i < 40; ++i) {
    const bool suits_library = i % 2 == 0 && cublaslt_has_block_scales();
    const auto up_to = [&](int64_t most, int multiple) {
      return round_up(between(1, most), suits_library ? multiple : 1);
    };
    const std::string dims = concat("M=", up_to(i % 4 < 2 ? 64 : 2000, 4), " N=", up_to(3000, 16),
                                    " K=", up_to(5000, 16), " dtype=e4m3 scaling=block");
    EXPECT_TRUE(is_ok(check_case(gpu(), family, dims, "tuned", suits_library ? "cublaslt" : "reference")));
  }
}

TEST_F(QuantisedGemms, GroupedGemmIsRightOnRandomDimensions) {
  if (gpu().info().major != 9) GTEST_SKIP() << "needs a Hopper GPU";
  const Family family = with_random_tuning(built_in("grouped_gemm"));
  const Family crowded = on_few_multiprocessors(family);
  for (int i = 0; i < 60; ++i) {
    const int64_t experts = between(1, 40);
    const std::string dims = concat("tokens=", between(1, i % 3 == 0 ? 40 : 1200), " experts=", experts,
                                    " top_k=", between(1, std::min<int64_t>(experts, 4)),
                                    " N=", 8 * between(1, 120), " K=", 16 * between(1, 70),
                                    " dtype=", one_of({"bf16", "e4m3"}), " skew=", one_of({"0", "1", "100"}));
    EXPECT_TRUE(is_ok(check_case(gpu(), i % 2 == 0 ? family : crowded, dims, "tuned", "reference")));
  }
}

TEST_F(QuantisedGemms, EachWayOfCublasPassesTheGroupedTolerance) {
  const Family family = with_random_tuning(built_in("grouped_gemm"));
  const bool has_scales = gpu().info().major == 9 && cublaslt_has_block_scales();
  for (int i = 0; i < 24; ++i) {
    const std::string dims =
        concat("tokens=", between(1, 200), " experts=6 top_k=", between(1, 3), " N=", 16 * between(1, 40),
               " K=", 16 * between(1, 40), " dtype=", has_scales && i % 3 == 0 ? "e4m3" : "bf16");
    EXPECT_TRUE(is_ok(check_case(gpu(), family, dims, "cublas", "reference")));
  }
}

}  // namespace
}  // namespace kbench::testing
