// w4a16 and block-scaled gemm on seeded random sizes.
#include "common/cublaslt.h"
#include "gpu/gpu_test.h"

namespace kbench::testing {
namespace {

using QuantisedGemms = GpuTest;

TEST_F(QuantisedGemms, W4a16IsRightOnRandomDimensions) {
  const Family family = with_random_tuning(built_in("w4a16"));
  for (int i = 0; i < 40; ++i) {
    const int64_t group = 32 << between(0, 2);
    const std::string dims =
        concat("M=", between(1, i % 2 == 0 ? 16 : 80), " N=", between(1, 700), " K=", group * between(1, 60),
               " group=", group, " dtype=", one_of({"bf16", "f16"}));
    EXPECT_TRUE(is_ok(check_case(gpu(), family, dims, "tuned", "cublaslt")));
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

}  // namespace
}  // namespace kbench::testing
