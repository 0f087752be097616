
#include "gpu/gpu_test.h"

namespace kbench::testing {
namespace {

class MatrixFamilies : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (!IsSkipped() && gpu().info().major != 9) GTEST_SKIP() << "needs a Hopper GPU";
  }

  // Against itself: the two sides choose their tiles apart, and must still give the same bits.
  static void expect_right_and_repeatable(const Family& family, const std::string& dims,
                                          const std::string& impl) {
    const Row row = check_case(gpu(), family, dims, impl, impl);
    ASSERT_TRUE(is_ok(row));
    EXPECT_EQ(row.details.real("distance_max_abs"), 0) << dims;
  }
};

constexpr int kTokenCountsPerTest = 64;

class TokenCounts : public MatrixFamilies, public ::testing::WithParamInterface<int> {};

INSTANTIATE_TEST_SUITE_P(, TokenCounts, ::testing::Range(1, 513, kTokenCountsPerTest),
                         ::testing::PrintToStringParamName());

TEST_P(TokenCounts, Fp8MlpIsRightForEachFrom) {
  reseed(GetParam());
  const Family family = with_random_tuning(built_in("fp8_mlp"));
  for (int m = GetParam(); m < GetParam() + kTokenCountsPerTest; ++m) {
    expect_right_and_repeatable(family,
                                concat("M=", m, " K=", 16 * between(1, 160), " H=", 16 * between(32, 400),
                                       " N=", 16 * between(1, 160)),
                                "tuned");
  }
}

TEST_F(MatrixFamilies, Fp8MlpIsRightOnManyTokens) {
  const Family family = with_random_tuning(built_in("fp8_mlp"));
  for (int trial = 0; trial < 30; ++trial) {
    expect_right_and_repeatable(family,
                                concat("M=", between(513, 2000), " K=", 16 * between(1, 160),
                                       " H=", 16 * between(32, 400), " N=", 16 * between(1, 160)),
                                "tuned");
  }
}

TEST_F(MatrixFamilies, Fp8MlpIsRightOnNarrowHiddenLayers) {
  const Family family = with_random_tuning(built_in("fp8_mlp"));
  for (int h = 16; h < 512; h += 16) {
    EXPECT_TRUE(is_ok(check_case(
        gpu(), family,
        concat("M=", between(1, 512), " K=", 16 * between(1, 160), " H=", h, " N=", 16 * between(1, 60)),
        "tuned")));
  }
}

TEST_F(MatrixFamilies, RandomPlansOfFp8MlpAreRight) {
  const Family family = with_random_tuning(built_in("fp8_mlp"));
  for (int trial = 0; trial < 8; ++trial) {
    EXPECT_TRUE(
        is_ok(check_unguarded(family, concat("M=", between(1, 140), " K=", 16 * between(1, 160),
                                             " H=", 16 * between(32, 160), " N=", 16 * between(1, 12)))));
  }
}

TEST_F(MatrixFamilies, RandomPlansOfGemmAreRightWithSeveralTilesABlock) {
  const Family family = on_few_multiprocessors(with_random_tuning(built_in("gemm")));
  int ping_pong = 0;
  for (int trial = 0; trial < 6; ++trial) {
    const Row row = check_unguarded(
        family, concat("M=", between(300, 600), " N=", 8 * between(40, 80), " K=", 8 * between(1, 60)));
    ASSERT_TRUE(is_ok(row));
    EXPECT_EQ(row.details.real("distance_max_abs"), 0);
    if (mentions(row.details.choice("tile"), "ping-pong")) ++ping_pong;
  }
  EXPECT_GT(ping_pong, 0);
}

TEST_F(MatrixFamilies, RandomPlansThatPromoteAgreeOnEvenAndOddCountsOfKBlocks) {
  const Family family = on_few_multiprocessors(with_random_tuning(built_in("gemm")));
  for (int k_blocks = 1; k_blocks <= 7; ++k_blocks) {
    const std::string dims =
        concat("dtype=e4m3 M=", between(130, 400), " N=", 16 * between(10, 30), " K=", 128 * k_blocks - 16);
    const Row row = check_unguarded(family, dims);
    ASSERT_TRUE(is_ok(row));
    EXPECT_EQ(row.details.real("distance_max_abs"), 0) << dims;
  }
}

TEST_F(MatrixFamilies, StagedAgainstFusedSaysWhichEpilogueRan) {
  const Family family = built_in("fp8_mlp");
  const Row row =
      run_case(gpu(), family, case_of(family, "M=41 K=512 H=2048 N=512", "fused_bias_v2", "staged_v1"),
               {.check_only = true, .require_fused = true});
  ASSERT_TRUE(is_ok(row));
  EXPECT_TRUE(row.details.flag("fused_bias_epilogue"));
  EXPECT_FALSE(row.details.flag("baseline_fused_bias_epilogue"));
  EXPECT_LT(row.details.real("distance_rel_l2"), 1e-2);
}

TEST_F(MatrixFamilies, GemmIsRightOnRaggedSizes) {
  const Family family = with_random_tuning(built_in("gemm"));
  for (int trial = 0; trial < 200; ++trial) {
    const std::string dims =
        concat("M=", between(1, trial % 3 == 0 ? 70 : 3000), " N=", between(1, 400) << between(0, 3),
               " K=", between(1, 200) << between(0, 4), " dtype=", one_of({"bf16", "f16", "e4m3"}),
               " bias=", between(0, 1));
    expect_right_and_repeatable(family, dims, "tuned");
  }
}

TEST_F(MatrixFamilies, GemmIsRightOnEveryKindAndLayout) {
  const Family family = with_random_tuning(built_in("gemm"));
  for (const char* kind : {"f32 bias=1", "tf32", "i8", "e4m3 bias=1", "bf16", "f16 bias=1"}) {
    for (const char* layout : {"tn", "nn", "nt"}) {
      for (const int multiple : {1, 16, 16}) {
        const auto size = [&](int most) { return multiple * between(1, most / multiple); };
        const std::string dims = concat("M=", size(700), " N=", size(700), " K=", size(1500),
                                        " batch=", between(1, 4), " layout=", layout, " dtype=", kind);
        expect_right_and_repeatable(family, dims, "tuned");
      }
    }
  }
}

TEST_F(MatrixFamilies, GemmIsRightOnSmallProductsThatWouldNeedACopy) {
  const Family family = built_in("gemm");
  for (const char* kind : {"f32 bias=1", "tf32", "i8", "e4m3 bias=1", "bf16", "f16 bias=1"}) {
    for (const char* layout : {"tn", "nn", "nt"}) {
      const std::string dims =
          concat("M=", between(1, 90), " N=", 2 * between(0, 45) + 1, " K=", 2 * between(0, 127) + 1,
                 " batch=", between(1, 3), " layout=", layout, " dtype=", kind);
      const Row row = check_case(gpu(), family, dims, "tuned", "tuned");
      ASSERT_TRUE(is_ok(row));
      EXPECT_EQ(row.details.choice("tile"), "CUDA cores") << dims;
    }
  }
}

TEST_F(MatrixFamilies, GemmIsRightOnSkinnyProducts) {
  const Family family = with_random_tuning(built_in("gemm"));
  for (const char* kind : {"tf32 bias=1", "i8", "e4m3 bias=1", "bf16", "f16 bias=1"}) {
    for (int trial = 0; trial < 8; ++trial) {
      // Many tokens of a small layer, then few of a large one.
      for (const auto& [m, n, k] : {std::tuple(128, 100, 256), {20, 250, 800}, {5, 1000, 4096}}) {
        const std::string dims =
            concat("M=", between(1, m), " N=", between(1, n), " K=", 16 * between(1, k / 16),
                   " batch=", between(1, 3), " dtype=", kind);
        const Row row = check_case(gpu(), family, dims, "tuned", "tuned");
        ASSERT_TRUE(is_ok(row));
        EXPECT_EQ(row.details.real("distance_max_abs"), 0) << dims;
        EXPECT_TRUE(mentions(row.details.choice("tile"), "skinny")) << dims;
      }
    }
  }
}

TEST_F(MatrixFamilies, GemmSplitsDeepProductsAndKeepsItsBits) {
  const Family family = with_random_tuning(built_in("gemm"));
  int split = 0;
  for (int trial = 0; trial < 20; ++trial) {
    const std::string dims =
        concat("M=", between(1, 300), " N=", between(1, 600), " K=", 16 * between(500, 1500),
               " bias=1 dtype=", one_of({"bf16", "f16", "e4m3", "f32", "tf32"}));
    const Row row = check_case(gpu(), family, dims, "tuned", "tuned");
    ASSERT_TRUE(is_ok(row));
    EXPECT_EQ(row.details.real("distance_max_abs"), 0) << dims;
    if (mentions(row.details.choice("tile"), "K in")) ++split;
  }
  EXPECT_GT(split, 10);
}

TEST_F(MatrixFamilies, GemmAddsPartsOfEveryKindAndLayout) {
  const Family family = with_random_tuning(built_in("gemm"));
  for (const char* kind : {"f32 bias=1", "tf32", "i8", "e4m3 bias=1", "bf16", "f16 bias=1"}) {
    int cut = 0;
    for (const char* layout : {"tn", "nn", "nt"}) {
      for (const int multiple : {1, 16}) {
        const auto size = [&](int least, int most) { return round_up(between(least, most), multiple); };
        const std::string dims = concat("M=", size(350, 520), " N=", size(350, 520),
                                        " K=", size(16'000, 32'000), " layout=", layout, " dtype=", kind);
        const Row row = check_case(gpu(), family, dims, "tuned", "tuned");
        ASSERT_TRUE(is_ok(row));
        EXPECT_EQ(row.details.real("distance_max_abs"), 0) << dims;
        if (mentions(row.details.choice("tile"), "through memory")) ++cut;
      }
    }
    EXPECT_GT(cut, 0) << kind;
  }
}

TEST_F(MatrixFamilies, CublasLtIsRightOnEveryKindOfGemm) {
  const Family family = built_in("gemm");
  for (const char* kind : {"dtype=f32", "dtype=tf32", "dtype=bf16", "dtype=f16 bias=1"}) {
    for (const char* layout : {"tn", "nn", "nt"}) {
      const std::string dims = concat("M=", between(1, 300), " N=", between(1, 300), " K=", between(1, 900),
                                      " batch=", between(1, 3), " layout=", layout, " ", kind);
      EXPECT_TRUE(is_ok(check_case(gpu(), family, dims, "cublaslt")));
    }
  }
  EXPECT_TRUE(is_ok(check_case(gpu(), family, "M=100 N=200 K=512 batch=2 dtype=i8", "cublaslt")));
}

TEST_F(MatrixFamilies, RelaxAttendsInItsProjection) {
  const Family family = on_few_multiprocessors(built_in("relax"), "tuned_bf16");
  for (const std::string dims : {"B=4 T=256 C=64 heads=2 steps=2", "B=2 T=201 C=160 heads=5 steps=2"}) {
    const Row row = run_case(gpu(), family, case_of(family, dims, "tuned_bf16", "tuned_bf16"),
                             {.guard_bytes = 0, .check_only = true});
    ASSERT_TRUE(is_ok(row));
    EXPECT_EQ(row.details.choice("attention"), "in its projection");
  }
}

TEST_F(MatrixFamilies, RelaxIsRightOnRandomDimensions) {
  const Family family = with_random_tuning(built_in("relax"));
  for (int trial = 0; trial < 8; ++trial) {
    const int64_t heads = between(1, 12);
    const std::string dims = concat("B=", between(1, 4), " T=", between(1, 600), " heads=", heads,
                                    " C=", heads * (32 << trial % 2), " steps=3");
    EXPECT_TRUE(is_ok(check_case(gpu(), family, dims, "tuned", "reference")));
    EXPECT_TRUE(is_ok(check_case(gpu(), family, dims, "tuned_bf16", "reference_bf16")));
  }
}

}  // namespace
}  // namespace kbench::testing
