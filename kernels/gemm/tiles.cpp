#include "gemm/tiles.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace kb::gemm {
namespace {

using tile::usable_multiprocessors;

constexpr int kMaxSplits = 8;
constexpr int kMinKBlocksOfAClusterSplit = 4;
constexpr int kMaxWorkspaceSplits = 64;
constexpr int kMinKBlocksOfAWorkspaceSplit = 8;

int max_workspace_splits(const Sizes& sizes, int multiprocessors) {
  constexpr int64_t kMaxSumsOfATile = 256 * 160;
  const int64_t tiles = ceil_div(int64_t{sizes.m} * sizes.n, kMaxSumsOfATile);
  const int64_t k_blocks = Tiled{sizes, {}}.k_blocks();
  return static_cast<int>(std::min<int64_t>(
      {kMaxWorkspaceSplits, multiprocessors / tiles, k_blocks / kMinKBlocksOfAWorkspaceSplit}));
}

bool suits(const Tiled& tiled, const KernelTraits& traits, int multiprocessors) {
  const TilePlan& plan = tiled.plan;
  const CtaTile& cta_tile = plan.cta_tile;
  const int usable = usable_multiprocessors(multiprocessors, plan.cluster());
  if (usable == 0 || cta_tile.rows - tiled.m() >= hopper::kWarpgroupRows) return false;
  if (plan.swaps && !(traits.swaps && tiled.sizes.n % 8 == 0)) return false;
  if (plan.columns % traits.step_for(plan.swaps) != 0) return false;
  if (traits.scales_k_blocks && kScaleBlock % plan.columns != 0) return false;
  if (traits.is_grouped && (plan.multicast_b > 1 || plan.multicast_a > 2)) return false;
  // A narrower tile would do, unless this one is whole chunks, which TMA can store.
  const int narrower = plan.columns - std::max(cta_tile.column_step(traits), traits.step_for(plan.swaps));
  if (narrower >= cta_tile.min_columns(traits) &&
      ceil_div(tiled.n(), narrower * plan.multicast_a) ==
          ceil_div(tiled.n(), plan.columns * plan.multicast_a) &&
      (plan.columns % kChunkColumns != 0 || tiled.n() <= narrower))
    return false;
  if (cta_tile.ping_pong && tiled.tiles() <= multiprocessors) return false;
  if (plan.cluster_splits > 1) {
    return traits.splits_k_in_cluster && !cta_tile.ping_pong && plan.multicast_size() == 1 &&
           tiled.tiles() * plan.cluster_splits <= usable &&
           tiled.k_blocks() >= int64_t{kMinKBlocksOfAClusterSplit} * plan.cluster_splits;
  }
  // Larger clusters leave SMs idle, which only a single wave can afford.
  if ((plan.multicast_size() > 2 || plan.workspace_splits > 1) && tiled.tiles() > usable) return false;
  return tiled.n() > plan.columns * (plan.multicast_a - 1) &&
         tiled.m() > cta_tile.rows * (plan.multicast_b - 1);
}

// No more blocks than the last wave needs, so that all of them end together.
int count_blocks(const Tiled& tiled, int multiprocessors) {
  const int cluster = tiled.plan.cluster();
  if (tiled.sizes.groups > 0) return usable_multiprocessors(multiprocessors, cluster);
  const int64_t pieces = tiled.tiles() * tiled.plan.cluster_splits;
  const int64_t waves = ceil_div(pieces, usable_multiprocessors(multiprocessors, cluster));
  return static_cast<int>(round_up(ceil_div(pieces, waves), cluster));
}

// Stages come first, up to those that a block can use: each one's barriers take time to create.
void deal_shared_memory(const Sizes& sizes, TilePlan& plan) {
  constexpr int kMinStages = 4;
  constexpr int kAmpleStages = 6;
  const Tiled tiled{sizes, plan};
  const auto useful =
      static_cast<int>(std::clamp<int64_t>(tiled.waves() * tiled.mmas_of_a_block(), kMinStages, kMaxStages));
  const auto fits = [&] { return plan.shared_bytes() <= hopper::kMaxSharedBytes; };
  const auto take_stages = [&](int most) {
    plan.stages = most;
    while (plan.stages > 0 && !fits()) --plan.stages;
  };
  take_stages(useful);
  if (plan.cluster_splits > 1 && plan.stages < std::min(useful, kAmpleStages)) {
    plan.reduction_buffer_reuses_stages = true;
    take_stages(std::max(useful, ceil_div(plan.reduction_buffer_bytes(), plan.stage_bytes())));
  }
  for (const int buffers : {4, 2, 1}) {
    plan.store_buffers = buffers;
    if (fits()) break;
  }
}

// The first warpgroup needs them all in stages, beside the one that the next still holds. With fewer k-blocks
// than stages, it could also get a whole tile ahead.
int max_staggered_k_blocks(const Tiled& tiled, const KernelTraits& traits) {
  constexpr int kMaxUseful = 5;
  const TilePlan& plan = tiled.plan;
  const int64_t k_blocks = tiled.mmas_of_a_block();
  if (!plan.cta_tile.can_stagger(traits) || plan.cluster_splits > 1 ||
      ((tiled.waves() > 1 || traits.is_grouped) && k_blocks < plan.stages))
    return 0;
  return static_cast<int>(std::min<int64_t>({kMaxUseful, plan.stages - 1, k_blocks - 1}));
}

// About what memory delivers before the first loads are under way.
int k_blocks_to_prefetch(const Tiled& tiled) {
  constexpr int64_t kMaxBytes = 2'200'000;
  constexpr int64_t kMaxKBlocks = 8;
  const auto& [sizes, plan] = tiled;
  if (sizes.reads_transposed() || sizes.groups > 0 || plan.cluster_splits * plan.workspace_splits > 1)
    return 0;
  const int64_t rows = sizes.batch * (int64_t{sizes.m} + sizes.n);
  const auto whole_k_blocks = static_cast<int64_t>(bytes_of(sizes.operand_dtype(), sizes.k) / kTileRowBytes);
  const int64_t k_blocks = std::min({kMaxBytes / kTileRowBytes / rows, whole_k_blocks, kMaxKBlocks});
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(k_blocks)));
}

// Distinct ones only: a raster group that is taller than the result is the same as a shorter one.
std::vector<int> sensible_raster_groups(const Tiled& tiled) {
  std::vector<int> raster_groups;
  for (int tiles = tiled.plan.cluster() == 1 ? 1 : 4; tiles <= 16; tiles *= 2) {
    raster_groups.push_back(tiles);
    if (tiles >= tiled.rows_of_tiles()) break;
  }
  return raster_groups;
}

// Later waves want the tall raster group, which reads b from memory less often.
void choose_raster_group(const Sizes& sizes, TilePlan& plan) {
  const Tiled tiled{sizes, plan};
  if (plan.cluster() > 1 || tiled.waves() > 1) return;
  plan.raster_group_tiles = std::ranges::min(sensible_raster_groups(tiled), {}, [&](int tiles) {
    TilePlan varied = plan;
    varied.raster_group_tiles = tiles;
    return Tiled{sizes, varied}.rows_from_l2();
  });
}

// Settles all that follows from a plan's tile, cluster and workspace splits.
std::optional<TilePlan> completed(const Sizes& sizes, const KernelTraits& traits, int multiprocessors,
                                  TilePlan plan) {
  // A narrow tile's stores are too short to be worth much waiting.
  constexpr int kColumnsOfAStaggeredKBlock = 24;
  const Tiled tiled{sizes, plan};
  plan.rows = plan.cta_tile.rows;
  const int max_rows = traits.is_grouped ? sizes.max_group_rows : tiled.m();
  if (max_rows < plan.rows && !sizes.reads_transposed()) plan.rows = round_up(max_rows, 8);
  if (traits.scales_k_blocks) plan.stage_scale_bytes = kScaleWordBytes + scale_bytes_of_a(plan.cta_tile.rows);
  if (traits.is_grouped) plan.group_table_bytes = 2 * (sizes.groups + 1) * int{sizeof(int)};
  if (!suits(tiled, traits, multiprocessors)) return std::nullopt;
  plan.blocks = count_blocks(tiled, multiprocessors);
  deal_shared_memory(sizes, plan);
  if (plan.reduction_buffer_reuses_stages && plan.reduction_buffer_bytes() > plan.store_offset())
    return std::nullopt;
  choose_raster_group(sizes, plan);
  plan.staggered_k_blocks =
      std::min(max_staggered_k_blocks(tiled, traits), plan.columns / kColumnsOfAStaggeredKBlock);
  plan.prefetched_k_blocks = k_blocks_to_prefetch(tiled);
  return plan;
}

KernelTraits traits_in(int workspace_splits, const Sizes& sizes, KernelTraits whole) {
  if (workspace_splits == 1) return whole;
  whole.splits_k_in_cluster = false;
  return size_of(sizes.out_dtype()) == 4 ? whole : traits_for_workspace_splits(sizes.dtype);
}

void add_tilings(const Sizes& sizes, const KernelTraits& traits, int multiprocessors, int workspace_splits,
                 std::vector<TilePlan>& plans) {
  const auto consider = [&](TilePlan plan) {
    plan.workspace_splits = workspace_splits;
    if (const auto whole = completed(sizes, traits, multiprocessors, plan)) plans.push_back(*whole);
  };
  for (const CtaTile& cta_tile : kCtaTiles) {
    if (!cta_tile.is_built_for(traits)) continue;
    for (int columns = cta_tile.max_columns(traits); columns >= cta_tile.min_columns(traits);
         columns -= cta_tile.column_step(traits)) {
      for (const bool swaps : {false, true}) {
        for (const auto& [a, b] : {std::pair{2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}})
          consider({cta_tile, columns, swaps, a, b});
        for (int cluster_splits = 1; cluster_splits <= kMaxSplits; ++cluster_splits)
          consider({cta_tile, columns, swaps, 1, 1, cluster_splits});
      }
    }
  }
}

}  // namespace

// Without clusters, neighbouring blocks run in one GPC, which merges most of their requests for the same
// line. The blocks of a cluster gain only by multicast, since clusters are dealt to the GPCs in turn.
double Tiled::rows_from_l2(const tile::CostModel& model) const {
  const double of_a = std::min(plan.rows, m());
  const double of_b = std::min(plan.columns, n());
  if (plan.cluster() > 1) return of_a / plan.multicast_a + of_b / plan.multicast_b;
  const auto among = [&](double neighbours) {
    const auto in_raster_group = [&](int64_t tiles) {
      const auto height = static_cast<double>(tiles);
      const double width = std::clamp<double>(neighbours / height, 1, ceil_div(n(), plan.columns));
      return tiles == 0 ? 0 : of_a / width + of_b / std::min(height, neighbours);
    };
    const int64_t rest = rows_of_tiles() % plan.raster_group_tiles;
    return std::lerp(in_raster_group(plan.raster_group_tiles), in_raster_group(rest),
                     static_cast<double>(rest) / static_cast<double>(rows_of_tiles()));
  };
  const double unmerged = waves() > 1 ? model.unmerged_in_later_waves : model.unmerged_in_one_wave;
  return unmerged * among(1) + model.merged_in_pairs * among(2) +
         (1 - unmerged - model.merged_in_pairs) * among(8);
}

int64_t max_partial_sums(const Sizes& sizes, int multiprocessors) {
  const int workspace_splits =
      traits_of(sizes).splits_k_in_workspace ? max_workspace_splits(sizes, multiprocessors) : 1;
  return workspace_splits > 1 ? int64_t{workspace_splits} * sizes.m * round_up(int64_t{sizes.n}, kSumsOfAWord)
                              : 0;
}

std::vector<TilePlan> list_tilings(const Sizes& sizes, const KernelTraits& traits, int multiprocessors) {
  std::vector<TilePlan> plans;
  const int most =
      traits.splits_k_in_workspace ? std::max(max_workspace_splits(sizes, multiprocessors), 1) : 1;
  for (int workspace_splits = 1; workspace_splits <= most; ++workspace_splits)
    add_tilings(sizes, traits_in(workspace_splits, sizes, traits), multiprocessors, workspace_splits, plans);
  return plans;
}

std::vector<TilePlan> vary_traffic(const Sizes& sizes, const KernelTraits& traits, int multiprocessors,
                                   const TilePlan& plan) {
  std::vector<TilePlan> plans{plan};
  const auto add_raster_groups = [&](TilePlan varied) {
    for (const int tiles : sensible_raster_groups({sizes, varied})) {
      varied.raster_group_tiles = tiles;
      if (varied != plan) plans.push_back(varied);
    }
  };
  add_raster_groups(plan);
  for (const auto& [a, b] : {std::pair{1, 1}, {2, 1}, {1, 2}}) {
    if (plan.cluster_splits > 1 || (a == plan.multicast_a && b == plan.multicast_b)) continue;
    const auto varied = completed(sizes, traits_in(plan.workspace_splits, sizes, traits), multiprocessors,
                                  {plan.cta_tile, plan.columns, plan.swaps, a, b, 1, plan.workspace_splits});
    if (!varied) continue;
    if (a * b == 1) {
      add_raster_groups(*varied);
    } else {
      plans.push_back(*varied);
    }
  }
  return plans;
}

std::vector<TilePlan> vary_pace(const Sizes& sizes, const KernelTraits& traits, const TilePlan& plan) {
  std::vector<TilePlan> plans{plan};
  const auto add = [&](const TilePlan& varied) {
    if (std::ranges::find(plans, varied) == plans.end()) plans.push_back(varied);
  };
  const int most = max_staggered_k_blocks({sizes, plan}, traits);
  for (const bool fetches_two_k_blocks : {true, false}) {
    for (const int staggered_k_blocks : {plan.staggered_k_blocks, 0, std::min(most, 3), most}) {
      TilePlan varied = plan;
      varied.fetches_two_k_blocks = fetches_two_k_blocks;
      varied.staggered_k_blocks = staggered_k_blocks;
      add(varied);
    }
  }
  for (const int prefetched_k_blocks : {plan.prefetched_k_blocks / 2, 0}) {
    TilePlan varied = plan;
    varied.prefetched_k_blocks = prefetched_k_blocks;
    add(varied);
  }
  return plans;
}

}  // namespace kb::gemm
