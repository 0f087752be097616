// w4a16, block-scaled gemm and grouped_gemm: their tolerances against subtly wrong kernels, and their plans.
#include "gemm/family.h"
#include "gemm/tile_walk.h"
#include "grouped_gemm/family.h"
#include "grouped_gemm/tuned.h"
#include "inputs/selection.h"
#include "support/rows.h"
#include "w4a16/family.h"
#include "w4a16/tuned.h"

namespace kbench::testing {
namespace {

enum class Flaw {
  none,
  rounded_weights,  // as right kernels may have them
  swapped_nibbles,
  fixed_zero_point,
  zero_point_of_three_bits,
  late_group,
  lost_tail,
  scaled_result,
  one_scale_of_b,
  scales_with_m_innermost,
  zero_scale_as_one,
  row_of_the_next_expert,
  scales_of_the_first_expert,
};

// In fp32, and written apart from the oracles. `term` takes a row, a column and a place along K.
template <class Term>
void multiply(const Call& call, Flaw flaw, const Term& term) {
  const int64_t n = call.size("N");
  const int64_t depth = call.size("K") - (flaw == Flaw::lost_tail ? 1 : 0);
  for (int64_t index = 0; index < call.extent("out", 0) * n; ++index) {
    float sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += static_cast<float>(term(index / n, index % n, k));
    call.out("out").set(index, flaw == Flaw::scaled_result ? 1.01F * sum : sum);
  }
}

void multiply_4_bit(const Call& call, Flaw flaw) {
  const Input a = call.in("a");
  const Input zeros = call.in("zeros");
  const Input scales = call.in("scales");
  const auto* bytes = static_cast<const uint8_t*>(call.in("b").data);
  const int64_t depth = call.size("K");
  const int64_t size = call.size("group");
  multiply(call, flaw, [&](int64_t row, int64_t column, int64_t k) {
    const bool is_high = (k % 2 == 1) != (flaw == Flaw::swapped_nibbles);
    const int level = bytes[(column * depth + k) / 2] >> (is_high ? 4 : 0) & 15;
    const int64_t group =
        (column * depth + (flaw == Flaw::late_group ? std::max<int64_t>(k - 1, 0) : k)) / size;
    const int64_t zero = flaw == Flaw::fixed_zero_point
                             ? 8
                             : zeros.integer(group) & (flaw == Flaw::zero_point_of_three_bits ? 7 : 15);
    const double weight = static_cast<double>(level - zero) * scales[group];
    return a[row * depth + k] * (flaw == Flaw::rounded_weights ? round_to(a.dtype, weight) : weight);
  });
}

void multiply_blocks(const Call& call, Flaw flaw) {
  const Input a = call.in("a");
  const Input b = call.in("b");
  const Input a_scales = call.in("a_scales");
  const Input b_scales = call.in("b_scales");
  const int64_t rows = call.size("M");
  const int64_t depth = call.size("K");
  const int64_t blocks = ceil_div(depth, 128);
  multiply(call, flaw, [&](int64_t row, int64_t column, int64_t k) {
    const int64_t block = (flaw == Flaw::late_group ? std::max<int64_t>(k - 1, 0) : k) / 128;
    const double of_a =
        a_scales[flaw == Flaw::scales_with_m_innermost ? block * rows + row : row * blocks + block];
    const double of_b = b_scales[(flaw == Flaw::one_scale_of_b ? 0 : column / 128) * blocks + block];
    return a[row * depth + k] * b[column * depth + k] *
           (flaw == Flaw::zero_scale_as_one && of_a == 0 ? 1 : of_a) * of_b;
  });
}

void multiply_groups(const Call& call, Flaw flaw) {
  const Input a = call.in("a");
  const Input b = call.in("b");
  const Input offsets = call.in("offsets");
  const Input a_scales = call.in("a_scales");
  const Input b_scales = call.in("b_scales");
  const int64_t n = call.size("N");
  const int64_t depth = call.size("K");
  const int64_t blocks = ceil_div(depth, 128);
  multiply(call, flaw, [&](int64_t row, int64_t column, int64_t k) {
    int64_t expert = 0;
    while (offsets.integer(expert + 1) + (flaw == Flaw::row_of_the_next_expert ? 1 : 0) <= row) ++expert;
    const double product = a[row * depth + k] * b[(expert * n + column) * depth + k];
    const int64_t square =
        (flaw == Flaw::scales_of_the_first_expert ? 0 : expert) * ceil_div(n, 128) + column / 128;
    return a_scales ? product * a_scales[row * blocks + k / 128] * b_scales[square * blocks + k / 128]
                    : product;
  });
}

Row check_groups(const std::string& dims, Flaw flaw) {
  return check_host_kernel(built_in("grouped_gemm"), dims,
                           [=](const Call& call) { multiply_groups(call, flaw); });
}

Row check_4_bit(const std::string& dims, Flaw flaw) {
  return check_host_kernel(built_in("w4a16"), dims, [=](const Call& call) { multiply_4_bit(call, flaw); });
}

Row check_blocks(const std::string& dims, Flaw flaw) {
  return check_host_kernel(built_in("gemm"), dims + " dtype=e4m3 scaling=block",
                           [=](const Call& call) { multiply_blocks(call, flaw); });
}

TEST(W4a16, TolerancePassesExactAndRoundedWeights) {
  for (const std::string dims :
       {"M=5 N=300 K=128", "M=2 N=40 K=4096", "M=9 N=33 K=96 group=32 dtype=f16", "M=1 N=1 K=32 group=32"}) {
    for (const Flaw flaw : {Flaw::none, Flaw::rounded_weights}) EXPECT_TRUE(is_ok(check_4_bit(dims, flaw)));
  }
}

TEST(W4a16, ToleranceFailsSubtleFlaws) {
  for (const Flaw flaw : {Flaw::swapped_nibbles, Flaw::fixed_zero_point, Flaw::zero_point_of_three_bits,
                          Flaw::late_group, Flaw::lost_tail, Flaw::scaled_result})
    EXPECT_TRUE(is_wrong(check_4_bit("M=4 N=64 K=4096", flaw), "out")) << static_cast<int>(flaw);
}

TEST(W4a16, LeavesBareDimensionsToGemm) {
  const Families families = built_in_families();
  const auto kernel_of = [&](const Names& kernels, const std::string& dims) {
    Selection selection;
    selection.kernels = kernels;
    selection.dims = {dims};
    return select_shapes(families, selection).front().kernel;
  };
  EXPECT_EQ(kernel_of({}, "M=1 N=64 K=128"), "gemm");
  EXPECT_EQ(kernel_of({}, "M=1 N=64 K=128 group=64"), "w4a16");
  EXPECT_EQ(kernel_of({"w4a16"}, "M=1 N=64 K=128"), "w4a16");
  EXPECT_TRUE(mentions(refusal_of([&] { kernel_of({"gemm", "w4a16"}, "M=1 N=64 K=128"); }), "fit both"));
  EXPECT_TRUE(mentions(refusal_of([&] { kernel_of({"w4a16"}, "M=1 N=64 K=192"); }), "multiple of group"));
}

TEST(W4a16, EveryPlanFitsItsGpu) {
  for (const std::string dims :
       {"M=1 N=1 K=32 group=32", "M=16 N=4096 K=14336", "M=64 N=28672 K=4096", "M=999 N=70 K=640 group=32"}) {
    const w4a16::Sizes sizes = w4a16::sizes_of(dims_of(built_in("w4a16"), dims));
    for (const auto& [capability, kibibytes] : {std::pair{80, 163}, {86, 99}, {90, 227}, {120, 99}}) {
      const w4a16::TilePlan plan = choose_plan(sizes, 108, capability);
      EXPECT_LE(w4a16::SharedLayout(sizes, plan).bytes, kibibytes * 1024) << dims;
      EXPECT_LE(plan.teams * plan.team_warps, w4a16::max_warps(plan.output_tiles, plan.token_tiles)) << dims;
    }
  }
}

TEST(BlockScales, TolerancePassesRightKernelsAndFailsMisplacedScales) {
  for (const std::string dims : {"M=5 N=130 K=300", "M=1 N=1 K=1"})
    EXPECT_TRUE(is_ok(check_blocks(dims, Flaw::none)));
  for (const Flaw flaw : {Flaw::late_group, Flaw::lost_tail, Flaw::scaled_result, Flaw::one_scale_of_b,
                          Flaw::scales_with_m_innermost, Flaw::zero_scale_as_one})
    EXPECT_TRUE(is_wrong(check_blocks("M=5 N=130 K=560", flaw), "out")) << static_cast<int>(flaw);
}

TEST(BlockScales, EveryTileLiesUnderOneScaleOfB) {
  for (const std::string dims :
       {"M=1 N=1 K=1", "M=64 N=2112 K=7168", "M=300 N=100 K=65536", "M=4096 N=24576 K=1536"}) {
    const gemm::Sizes sizes = gemm::sizes_of(dims_of(built_in("gemm"), dims + " dtype=e4m3 scaling=block"));
    const auto plans = list_tilings(sizes, traits_of(sizes), 132);
    EXPECT_FALSE(plans.empty());
    for (const gemm::TilePlan& plan : plans)
      EXPECT_TRUE(gemm::kScaleBlock % plan.columns == 0 && !plan.swaps && plan.workspace_splits == 1)
          << plan.text();
  }
}

TEST(GroupedGemm, TolerancePassesRightKernelsAndFailsSubtleFlaws) {
  for (const std::string dtype : {"bf16", "e4m3"}) {
    const std::string dims = "tokens=9 experts=5 top_k=2 N=136 K=272 dtype=" + dtype;
    EXPECT_TRUE(is_ok(check_groups(dims, Flaw::none)));
    for (const Flaw flaw : {Flaw::row_of_the_next_expert, Flaw::lost_tail, Flaw::scaled_result})
      EXPECT_TRUE(is_wrong(check_groups(dims, flaw), "out")) << static_cast<int>(flaw);
  }
  EXPECT_TRUE(is_wrong(
      check_groups("tokens=9 experts=5 top_k=2 N=136 K=272 dtype=e4m3", Flaw::scales_of_the_first_expert),
      "out"));
}

TEST(GroupedGemm, AKernelThatKeepsTheOffsetsOfItsFirstCallIsWrong) {
  for (const std::string skew : {"0", "100"}) {
    const std::string dims = "tokens=9 experts=5 top_k=2 N=16 K=32 skew=" + skew;
    const Family family = built_in("grouped_gemm");
    std::vector<int> kept = grouped_gemm::routed_offsets(dims_of(family, dims));
    const Row row = check_mutant(family, dims, [&](Arguments& arguments) {
      std::ranges::find(arguments.tensors, "offsets", &Tensor::name)->data = kept.data();
    });
    EXPECT_TRUE(is_wrong(row, "not with other values in offsets"));
    EXPECT_TRUE(is_ok(check_groups(dims, Flaw::none)));
  }
}

TEST(GroupedGemm, SkewEmptiesTheFirstAndLastExpertsAndTheirWeightsAreNoTraffic) {
  const Family family = built_in("grouped_gemm");
  const Dims dims = dims_of(family, "tokens=50 experts=6 top_k=2 N=8 K=16 skew=100");
  EXPECT_EQ(grouped_gemm::routed_offsets(dims), (std::vector{0, 0, 0, 50, 100, 100, 100}));
  EXPECT_EQ(family.describe(dims, "").tensors.at(1).touched_bytes, 2 * 8 * 16 * 2);
  const std::vector<int> even =
      grouped_gemm::routed_offsets(dims_of(family, "tokens=8192 experts=8 top_k=2 N=8 K=16"));
  for (int expert = 0; expert < 8; ++expert) EXPECT_NEAR(even[expert + 1] - even[expert], 2048, 150);
}

TEST(GroupedGemm, TheBlocksTakeEveryTileOfEveryExpertOnce) {
  constexpr int kColumns = 520;
  std::vector offsets{0, 0, 1, 2500, 2500, 2628, 2628};
  const gemm::Sizes sizes = grouped_gemm::planned_sizes({2628, 6, 1, kColumns, 64, DType::bf16});
  for (const gemm::TilePlan& plan : list_tilings(sizes, traits_of(sizes), 131)) {
    std::vector first_tile_rows{0};
    std::multiset<std::array<int, 4>> all;
    for (int expert = 0; expert < 6; ++expert) {
      first_tile_rows.push_back(first_tile_rows.back());
      for (int row = offsets[expert]; row < offsets[expert + 1];
           row += plan.cta_tile.rows, ++first_tile_rows.back()) {
        for (int column = 0; column < kColumns; column += plan.columns)
          all.insert({expert, row, column, offsets[expert + 1]});
      }
    }
    const gemm::TileGrid grid(offsets.back(), kColumns, 1, plan);
    std::multiset<std::array<int, 4>> taken;
    for (int block = 0; block < plan.blocks; ++block) {
      for (gemm::GroupWalk walk(grid, plan, block, {offsets.data(), first_tile_rows.data(), 6}); !walk.done();
           walk.advance()) {
        const auto [corner, column_index, end_row] = walk.tile();
        if (corner.column < kColumns) taken.insert({corner.matrix, corner.row, corner.column, end_row});
      }
    }
    EXPECT_EQ(taken, all) << plan.text();
  }
}

}  // namespace
}  // namespace kbench::testing
