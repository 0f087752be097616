#include <bit>
#include <set>

#include "gemm/family.h"
#include "gemm/skinny.h"
#include "gemm/tile_walk.h"
#include "support/rows.h"

namespace kbench::testing {
namespace {

// Sums all but the last `lost` terms, rounding the running sum to `accumulator`.
Row check_product(const std::string& dtype, DType accumulator, int lost) {
  return check_host_kernel(built_in("gemm"), "M=9 N=13 K=512 bias=1 dtype=" + dtype, [=](const Call& call) {
    const gemm::Sizes sizes = gemm::sizes_of(call.dims());
    const auto [m, n, k] = std::tuple(sizes.m, sizes.n, sizes.k);
    const Input a = call.in("a");
    const Input b = call.in("b");
    for (int i = 0; i < m * n; ++i) {
      double sum = call.in("bias")[i % n];
      for (int j = 0; j < k - lost; ++j)
        sum = round_to(accumulator, sum + a[i / n * k + j] * b[i % n * k + j]);
      call.out("out").set(i, sum);
    }
  });
}

TEST(Gemm, LimitWantsEveryTermAndFp32Sums) {
  for (const std::string dtype : {"bf16", "f16", "e4m3"}) {
    EXPECT_TRUE(is_ok(check_product(dtype, DType::f32, 0)));
    EXPECT_TRUE(is_wrong(check_product(dtype, DType::f32, 1), "out"));
    EXPECT_TRUE(is_wrong(check_product(dtype, dtype == "f16" ? DType::f16 : DType::bf16, 0), "out"));
  }
}

// Indexes each layout as the docs give it. `round` is applied to every operand.
Row check_kind(const std::string& dims, const std::function<double(double)>& round, int lost = 0) {
  return check_host_kernel(built_in("gemm"), "M=5 N=7 K=256 " + dims, [&](const Call& call) {
    const int64_t m = call.size("M"), n = call.size("N"), k = call.size("K");
    const std::string& layout = call.choice("layout");
    for (int64_t i = 0; i < call.size("batch") * m * n; ++i) {
      const int64_t matrix = i / (m * n), row = i / n % m, column = i % n;
      double sum = 0;
      for (int64_t j = lost; j < k; ++j) {
        sum += round(call.in("a")[matrix * m * k + (layout == "nt" ? j * m + row : row * k + j)]) *
               round(call.in("b")[matrix * n * k + (layout == "tn" ? column * k + j : j * n + column)]);
      }
      call.out("out").set(i, sum);
    }
  });
}

double unchanged(double value) { return value; }
double cut_to_tf32(double value) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(value)) & ~0x1fffU);
}
double rounded_to_bf16(double value) { return round_to(DType::bf16, value); }

TEST(Gemm, OracleFollowsEveryLayoutAndBatch) {
  for (const char* dims :
       {"layout=tn batch=3", "layout=nn batch=2", "layout=nt batch=2", "layout=nt dtype=i8"})
    EXPECT_TRUE(is_ok(check_kind(dims, unchanged)));
}

TEST(Gemm, EachNewDtypeFailsTheNextLowerPrecision) {
  EXPECT_TRUE(is_ok(check_kind("dtype=fp32", unchanged)));
  EXPECT_TRUE(is_wrong(check_kind("dtype=f32", cut_to_tf32), "out"));
  EXPECT_TRUE(is_ok(check_kind("dtype=tf32", cut_to_tf32)));
  EXPECT_TRUE(is_wrong(check_kind("dtype=tf32", rounded_to_bf16), "out"));
  EXPECT_TRUE(is_wrong(check_kind("dtype=int8", unchanged, 1), "out["));
}

std::vector<gemm::TilePlan> ranked(const gemm::Sizes& sizes) {
  return gemm::rank_tilings(sizes, gemm::traits_of(sizes), 132);
}

TEST(GemmTiles, EveryTilingFitsTheCard) {
  for (const DType dtype : {DType::bf16, DType::e4m3, DType::f32, DType::i8}) {
    for (const int m : {1, 64, 65, 129, 100'000}) {
      const gemm::Sizes sizes{m, 1000, 4096, dtype};
      const auto plans = gemm::list_tilings(sizes, gemm::traits_of(sizes), 131);
      ASSERT_FALSE(plans.empty());
      for (const gemm::TilePlan& plan : plans) {
        EXPECT_LE(plan.shared_bytes(), hopper::kMaxSharedBytes);
        EXPECT_GE(plan.stages, 4) << plan.text();
        EXPECT_LE(plan.stages, gemm::kMaxStages);
        EXPECT_LE(plan.blocks, 131);
        EXPECT_EQ(plan.blocks % plan.cluster(), 0);
      }
    }
  }
}

TEST(GemmTiles, OffersAShortProductTilingsWithAndWithoutMulticast) {
  const auto plans = ranked({1024, 1024, 1024});
  const auto alone = std::ranges::count(plans, 1, &gemm::TilePlan::multicast_size);
  EXPECT_GE(alone, 6);
  EXPECT_LT(alone, std::ssize(plans));
}

TEST(GemmTiles, FindsTheWidthThatFillsOneWave) {
  const gemm::Sizes sizes{4616, 1024, 4096};
  const gemm::TilePlan plan = ranked(sizes).front();
  EXPECT_EQ((gemm::Tiled{sizes, plan}.waves()), 1);
  EXPECT_GE(plan.blocks, 128);
}

TEST(GemmTiles, SplitsADeepProductAlikeInEveryCandidateAndCoversItsDepth) {
  const auto plans = ranked({128, 256, 7168});
  EXPECT_GT(plans.front().cluster_splits, 1);
  for (const gemm::TilePlan& plan : plans) {
    EXPECT_EQ(plan.cluster_splits, plans.front().cluster_splits);
    const gemm::TileGrid grid(128, 256, 1, plan);
    for (const int k_blocks : {109, 110}) {
      int covered = 0;
      for (int rank = 0; rank < plan.cluster_splits; ++rank) {
        const gemm::KBlocks own = gemm::TileWalk(grid, plan, rank).own_k_blocks(k_blocks, 2);
        EXPECT_EQ(own.first, covered);
        EXPECT_EQ(own.first % 2, 0);
        covered += own.count;
      }
      EXPECT_EQ(covered, k_blocks);
    }
  }
}

TEST(GemmTiles, GivesAnE4m3ResultWidthsOfHalfAWordOnlyWhenSwapped) {
  const auto traits = gemm::traits_for(DType::e4m3, DType::e4m3, false);
  std::set<bool> swaps_of_half_words;
  for (const gemm::TilePlan& plan : gemm::list_tilings({450, 4096, 1024, DType::e4m3}, traits, 132)) {
    if (plan.columns % 16 != 0) swaps_of_half_words.insert(plan.swaps);
  }
  EXPECT_EQ(swaps_of_half_words, std::set{true});
}

TEST(GemmTiles, CutsADeepProductInPartsThatFitOneWaveAndTheWorkspace) {
  EXPECT_GT(ranked({512, 512, 16384}).front().workspace_splits, 1);
  for (const DType dtype : {DType::bf16, DType::e4m3, DType::f32, DType::i8}) {
    const gemm::Sizes sizes{300, 333, 20'000, dtype};
    for (const gemm::TilePlan& plan : gemm::list_tilings(sizes, gemm::traits_of(sizes), 132)) {
      if (plan.workspace_splits == 1) continue;
      EXPECT_EQ((gemm::Tiled{sizes, plan}.waves()), 1) << plan.text();
      EXPECT_LE(plan.workspace_splits * 300 * 336, gemm::max_partial_sums(sizes, 132)) << plan.text();
    }
  }
  EXPECT_EQ(ranked({.m = 256, .n = 256, .k = 16384, .batch = 2}).front().workspace_splits, 1);
}

// A longer stagger would hang.
void expect_a_safe_stagger(const gemm::Tiled& tiled) {
  const gemm::TilePlan& plan = tiled.plan;
  if (plan.staggered_k_blocks == 0) return;
  EXPECT_LT(plan.staggered_k_blocks, std::min<int64_t>(plan.stages, tiled.k_blocks())) << plan.text();
  EXPECT_TRUE(tiled.waves() == 1 || tiled.k_blocks() >= plan.stages) << plan.text();
}

TEST(GemmTiles, VariationsDivideKAlikeAndCannotHang) {
  for (const gemm::Sizes& sizes : {gemm::Sizes{512, 512, 16384},
                                   {128, 256, 7168},
                                   {4096, 4096, 128},
                                   {577, 3072, 1024},
                                   {900, 900, 64}}) {
    const gemm::KernelTraits traits = gemm::traits_of(sizes);
    const auto tilings = ranked(sizes);
    for (const gemm::TilePlan& tiling : tilings) {
      for (const gemm::TilePlan& varied : gemm::vary_traffic(sizes, traits, 132, tiling)) {
        EXPECT_TRUE(varied.divides_k_like(tilings.front())) << varied.text();
        EXPECT_GE(varied.raster_group_tiles, varied.multicast_b) << varied.text();
        for (const gemm::TilePlan& plan : gemm::vary_pace(sizes, traits, varied))
          expect_a_safe_stagger({sizes, plan});
      }
    }
  }
}

TEST(GemmTiles, NeighboursWithoutAClusterShareTheLargerOperand) {
  const gemm::Sizes sizes{256, 4096, 4096};
  const auto plans = gemm::list_tilings(sizes, gemm::traits_of(sizes), 132);
  const auto raster_group_of = [&](int rows, int columns, bool swaps) {
    return std::ranges::find_if(plans,
                                [&](const gemm::TilePlan& plan) {
                                  return plan.cta_tile == gemm::CtaTile{rows} && plan.columns == columns &&
                                         plan.swaps == swaps && plan.cluster() * plan.workspace_splits == 1;
                                })
        ->raster_group_tiles;
  };
  EXPECT_EQ(raster_group_of(64, 128, false), 4);
  EXPECT_LE(raster_group_of(128, 64, true), 2);
}

TEST(GemmTiles, TakesTurnsWhereStoresWouldHoldUpShortProducts) {
  EXPECT_TRUE(ranked({6144, 1536, 512}).front().cta_tile.ping_pong);
}

TEST(GemmTiles, PrefetchesOnlyWholeKBlocksOfRowsThatLieAlongK) {
  const auto prefetched = [](const gemm::Sizes& sizes) { return ranked(sizes).front().prefetched_k_blocks; };
  EXPECT_EQ(prefetched({1024, 1024, 1024}), 8);
  EXPECT_EQ(prefetched({1024, 1024, 200}), 2);
  EXPECT_EQ(prefetched({1024, 1024, 56}), 0);
  EXPECT_EQ(prefetched({4096, 4096, 1024}), 2);
  EXPECT_EQ(prefetched({100'000, 1024, 1024}), 0);
  EXPECT_EQ(prefetched({.m = 1024, .n = 1024, .k = 1024, .layout = gemm::Layout::nn}), 0);
}

TEST(SkinnyGemm, TakesFewRowsAndSmallOperandsThatItCanReadInPlace) {
  EXPECT_TRUE(gemm::suits_skinny({1, 6144, 4096}));
  EXPECT_TRUE(gemm::suits_skinny({64, 512, 512, DType::e4m3}));
  EXPECT_FALSE(gemm::suits_skinny({32, 4096, 4096}));
  EXPECT_FALSE(gemm::suits_skinny({1, 64, 65'536}));
  EXPECT_FALSE(gemm::suits_skinny({1, 512, 516}));
  EXPECT_FALSE(gemm::suits_skinny({1, 512, 512, DType::f32}));
  EXPECT_FALSE(gemm::suits_skinny({.m = 1, .n = 512, .k = 512, .layout = gemm::Layout::nn}));
  EXPECT_FALSE(gemm::suits_skinny({.m = 1, .n = 1, .k = 8, .batch = 70'000}));
}

TEST(SkinnyGemm, DealsLinesEvenlyToWarpsThatAreAllResident) {
  const auto warps = [](const gemm::Sizes& sizes) {
    return gemm::list_skinny_plans(sizes, 132).front().warps;
  };
  EXPECT_EQ(warps({1, 1024, 4096}), 16);
  EXPECT_EQ(warps({1, 1024, 1088}), 9);
  EXPECT_EQ(warps({1, 9280, 2288, DType::e4m3}), 6);
}

TEST(SkinnyGemm, EveryPlanFitsTheKernelAndAddsAlike) {
  for (const gemm::Sizes& sizes : {gemm::Sizes{1, 1, 8}, {9, 1000, 2048}, {4, 20'000, 264}, {128, 96, 512}}) {
    const auto plans = gemm::list_skinny_plans(sizes, 132);
    ASSERT_FALSE(plans.empty());
    EXPECT_TRUE(std::ranges::all_of(plans, [&](const gemm::SkinnyPlan& plan) {
      return plan.warps == plans.front().warps && plan.warps <= gemm::kMaxSkinnyWarps &&
             plan.fragments() <= 2 && plan.columns <= gemm::kSkinnyColumns &&
             plan.lines_at_once * plan.fragments() <= gemm::kMaxLinesInFlight;
    })) << sizes.m;
  }
}

TEST(Divisor, AgreesWithDivision) {
  for (const uint32_t value : {1U, 2U, 3U, 7U, 132U, 65'537U, (1U << 31) - 1}) {
    for (const uint32_t number : {0U, 1U, value - 1, value, 1'000'003U, (1U << 31) - 1})
      EXPECT_EQ(Divisor(value).quotient(number), number / value) << number << " / " << value;
  }
}

// The tiles inside the result. Nothing if a block has none, or a cluster's take unequal numbers: both would
// hang.
std::multiset<std::pair<int, int>> walk_all_blocks(int m, int n, const gemm::TilePlan& plan) {
  const gemm::TileGrid grid(m, n, 1, plan);
  std::multiset<std::pair<int, int>> corners;
  std::vector<int> taken(plan.blocks);
  for (int block = 0; block < plan.blocks; ++block) {
    for (gemm::TileWalk walk(grid, plan, block); !walk.done(); walk.advance(), ++taken[block]) {
      if (const auto [row, column, matrix] = walk.tile().corner; row < m && column < n)
        corners.emplace(row, column);
    }
    if (taken[block] == 0 || taken[block] != taken[block - block % plan.cluster()]) return {};
  }
  return corners;
}

TEST(GemmTiles, TheBlocksTakeEveryTileOnce) {
  for (const auto& [m, n] : {std::pair(1, 1), {65, 704}, {129, 257}, {3000, 1104}}) {
    const gemm::Sizes sizes{m, n, 64};
    for (gemm::TilePlan plan : gemm::list_tilings(sizes, gemm::traits_of(sizes), 131)) {
      const gemm::Tiled tiled{sizes, plan};
      std::multiset<std::pair<int, int>> all;
      for (int row = 0; row < tiled.m(); row += plan.cta_tile.rows) {
        for (int column = 0; column < tiled.n(); column += plan.columns) all.emplace(row, column);
      }
      EXPECT_EQ(walk_all_blocks(tiled.m(), tiled.n(), plan), all) << plan.text();
      plan.raster_group_tiles = 21;
      plan.last_columns_first = true;
      EXPECT_EQ(walk_all_blocks(tiled.m(), tiled.n(), plan), all) << plan.text();
    }
  }
}

}  // namespace
}  // namespace kbench::testing
