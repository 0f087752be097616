#include "gemm/tiles.h"

#include <algorithm>

namespace kb::gemm {
namespace {

constexpr int kMostSplits = 8;
constexpr int kLeastSlicesOfASplit = 4;

// A cluster lies within one GPC, so large ones leave some SMs of each without a block.
int usable_multiprocessors(int multiprocessors, int cluster) {
  constexpr std::array kOf132{132, 132, 117, 120, 110, 102, 105, 120};  // on an H100, by the cluster's size
  return multiprocessors * kOf132.at(cluster - 1) / kOf132.front() / cluster * cluster;
}

bool suits(const Tiled& tiled, const Repertoire& repertoire, int multiprocessors) {
  const TilePlan& plan = tiled.plan;
  const Frame& frame = plan.frame;
  const int usable = usable_multiprocessors(multiprocessors, plan.cluster());
  if (usable == 0 || frame.rows - tiled.m() >= hopper::kWarpgroupRows) return false;
  if (plan.swaps && !(repertoire.swaps && tiled.sizes.n % 8 == 0)) return false;
  // A narrower tile would do, unless this one is whole chunks, which TMA can store.
  const int narrower = plan.columns - repertoire.column_step;
  if (narrower >= frame.least_columns(repertoire) &&
      ceil_div(tiled.n(), narrower * plan.sharing_a) == ceil_div(tiled.n(), plan.columns * plan.sharing_a) &&
      (plan.columns % kChunkColumns != 0 || tiled.n() <= narrower))
    return false;
  if (frame.ping_pong && tiled.tiles() <= multiprocessors) return false;
  if (plan.splits > 1) {
    return repertoire.splits && !frame.ping_pong && plan.sharing() == 1 &&
           tiled.tiles() * plan.splits <= usable &&
           tiled.slices() >= int64_t{kLeastSlicesOfASplit} * plan.splits;
  }
  // Larger clusters leave SMs idle, which only a single wave can afford.
  if (plan.sharing() > 2 && tiled.tiles() > usable) return false;
  return tiled.n() > plan.columns * (plan.sharing_a - 1) && tiled.m() > frame.rows * (plan.sharing_b - 1);
}

// No more blocks than the last wave needs, so that all of them end together.
int count_blocks(const Tiled& tiled, int multiprocessors) {
  const int cluster = tiled.plan.cluster();
  const int64_t pieces = tiled.tiles() * tiled.plan.splits;
  const int64_t waves = ceil_div(pieces, usable_multiprocessors(multiprocessors, cluster));
  return static_cast<int>(round_up(ceil_div(pieces, waves), cluster));
}

// Stages come first, up to those that a block can use: each one's barriers take time to create.
void deal_shared_memory(const Sizes& sizes, TilePlan& plan) {
  constexpr int kLeastStages = 4;
  constexpr int kAmpleStages = 6;
  const Tiled tiled{sizes, plan};
  const auto useful = static_cast<int>(
      std::clamp<int64_t>(tiled.waves() * tiled.products_of_a_block(), kLeastStages, kMostStages));
  const auto fits = [&] { return plan.shared_bytes() <= hopper::kMostSharedBytes; };
  const auto take_stages = [&](int most) {
    plan.stages = most;
    while (plan.stages > 0 && !fits()) --plan.stages;
  };
  take_stages(useful);
  if (plan.splits > 1 && plan.stages < std::min(useful, kAmpleStages)) {
    plan.inbox_reuses_stages = true;
    take_stages(std::max(useful, ceil_div(plan.inbox_bytes(), plan.stage_bytes())));
  }
  for (const int buffers : {4, 2, 1}) {
    plan.store_buffers = buffers;
    if (fits()) break;
  }
}

}  // namespace

std::vector<TilePlan> list_tilings(const Sizes& sizes, const Repertoire& repertoire, int multiprocessors) {
  std::vector<TilePlan> plans;
  const auto consider = [&](TilePlan plan) {
    const Tiled tiled{sizes, plan};
    plan.rows = plan.frame.rows;
    if (tiled.m() < plan.rows && !sizes.reads_transposed()) plan.rows = round_up(tiled.m(), 8);
    if (!suits(tiled, repertoire, multiprocessors)) return;
    plan.blocks = count_blocks(tiled, multiprocessors);
    deal_shared_memory(sizes, plan);
    if (!plan.inbox_reuses_stages || plan.inbox_bytes() <= plan.store_offset()) plans.push_back(plan);
  };
  for (const Frame& frame : kFrames) {
    if (!frame.is_built_for(repertoire)) continue;
    for (int columns = frame.most_columns(repertoire); columns >= frame.least_columns(repertoire);
         columns -= repertoire.column_step) {
      for (const bool swaps : {false, true}) {
        for (const auto& [a, b] : {std::pair{2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}})
          consider({frame, columns, swaps, a, b});
        for (int splits = 1; splits <= kMostSplits; ++splits) consider({frame, columns, swaps, 1, 1, splits});
      }
    }
  }
  return plans;
}

std::vector<TilePlan> vary_traffic(const Sizes& sizes, const TilePlan& plan) {
  const Tiled tiled{sizes, plan};
  std::vector<TilePlan> plans;
  for (const int patch_tiles : {plan.patch_tiles, plan.patch_tiles / 2, plan.patch_tiles * 2}) {
    // A patch that is taller than the result is the same as a shorter one.
    const int shorter = std::min(patch_tiles, plan.patch_tiles);
    if (!plans.empty() && tiled.m() <= shorter * plan.frame.rows) continue;
    for (const bool fetches_two_slices : {true, false}) {
      TilePlan& varied = plans.emplace_back(plan);
      varied.patch_tiles = patch_tiles;
      varied.fetches_two_slices = fetches_two_slices;
    }
  }
  return plans;
}

}  // namespace kb::gemm
