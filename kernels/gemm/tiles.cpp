#include "gemm/tiles.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace kb::gemm {
namespace {

constexpr int kMostSplits = 8;
constexpr int kLeastSlicesOfASplit = 4;
constexpr int kMostParts = 64;
constexpr int kLeastSlicesOfAPart = 8;

int most_parts(const Sizes& sizes, int multiprocessors) {
  constexpr int64_t kMostSumsOfATile = 256 * 160;
  const int64_t tiles = ceil_div(int64_t{sizes.m} * sizes.n, kMostSumsOfATile);
  const int64_t slices = Tiled{sizes, {}}.slices();
  return static_cast<int>(
      std::min<int64_t>({kMostParts, multiprocessors / tiles, slices / kLeastSlicesOfAPart}));
}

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
  if (plan.columns % repertoire.step_for(plan.swaps) != 0) return false;
  // A narrower tile would do, unless this one is whole chunks, which TMA can store.
  const int narrower =
      plan.columns - std::max(frame.column_step(repertoire), repertoire.step_for(plan.swaps));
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
  if ((plan.sharing() > 2 || plan.parts > 1) && tiled.tiles() > usable) return false;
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

// The first warpgroup needs them all in stages, beside the one that the next still holds. With fewer slices
// than stages, it could also get a whole tile ahead.
int most_staggered_slices(const Tiled& tiled, const Repertoire& repertoire) {
  constexpr int kMostUseful = 5;
  const TilePlan& plan = tiled.plan;
  const int64_t slices = tiled.products_of_a_block();
  if (!plan.frame.can_stagger(repertoire) || plan.splits > 1 || (tiled.waves() > 1 && slices < plan.stages))
    return 0;
  return static_cast<int>(std::min<int64_t>({kMostUseful, plan.stages - 1, slices - 1}));
}

// About what memory delivers before the first loads are under way.
int slices_to_prefetch(const Tiled& tiled) {
  constexpr int64_t kMostBytes = 2'200'000;
  constexpr int64_t kMostSlices = 8;
  const auto& [sizes, plan] = tiled;
  if (sizes.reads_transposed() || plan.splits * plan.parts > 1) return 0;
  const int64_t rows = sizes.batch * (int64_t{sizes.m} + sizes.n);
  const auto whole_slices = static_cast<int64_t>(bytes_of(sizes.operand_dtype(), sizes.k) / kTileRowBytes);
  const int64_t slices = std::min({kMostBytes / kTileRowBytes / rows, whole_slices, kMostSlices});
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(slices)));
}

// Distinct ones only: a patch that is taller than the result is the same as a shorter one.
std::vector<int> sensible_patches(const Tiled& tiled) {
  std::vector<int> patches;
  for (int tiles = tiled.plan.cluster() == 1 ? 1 : 4; tiles <= 16; tiles *= 2) {
    patches.push_back(tiles);
    if (tiles >= tiled.rows_of_tiles()) break;
  }
  return patches;
}

// Later waves want the tall patch, which reads b from memory less often.
void choose_patch(const Sizes& sizes, TilePlan& plan) {
  const Tiled tiled{sizes, plan};
  if (plan.cluster() > 1 || tiled.waves() > 1) return;
  plan.patch_tiles = std::ranges::min(sensible_patches(tiled), {}, [&](int tiles) {
    TilePlan varied = plan;
    varied.patch_tiles = tiles;
    return Tiled{sizes, varied}.rows_from_l2();
  });
}

// Settles all that follows from a plan's tile, cluster and parts.
std::optional<TilePlan> completed(const Sizes& sizes, const Repertoire& repertoire, int multiprocessors,
                                  TilePlan plan) {
  // A narrow tile's stores are too short to be worth much waiting.
  constexpr int kColumnsOfAStaggeredSlice = 24;
  const Tiled tiled{sizes, plan};
  plan.rows = plan.frame.rows;
  if (tiled.m() < plan.rows && !sizes.reads_transposed()) plan.rows = round_up(tiled.m(), 8);
  if (!suits(tiled, repertoire, multiprocessors)) return std::nullopt;
  plan.blocks = count_blocks(tiled, multiprocessors);
  deal_shared_memory(sizes, plan);
  if (plan.inbox_reuses_stages && plan.inbox_bytes() > plan.store_offset()) return std::nullopt;
  choose_patch(sizes, plan);
  plan.staggered_slices =
      std::min(most_staggered_slices(tiled, repertoire), plan.columns / kColumnsOfAStaggeredSlice);
  plan.prefetched_slices = slices_to_prefetch(tiled);
  return plan;
}

Repertoire repertoire_in(int parts, const Sizes& sizes, Repertoire whole) {
  if (parts == 1) return whole;
  whole.splits = false;
  return size_of(sizes.out_dtype()) == 4 ? whole : repertoire_for_parts(sizes.dtype);
}

void add_tilings(const Sizes& sizes, const Repertoire& repertoire, int multiprocessors, int parts,
                 std::vector<TilePlan>& plans) {
  const auto consider = [&](TilePlan plan) {
    plan.parts = parts;
    if (const auto whole = completed(sizes, repertoire, multiprocessors, plan)) plans.push_back(*whole);
  };
  for (const Frame& frame : kFrames) {
    if (!frame.is_built_for(repertoire)) continue;
    for (int columns = frame.most_columns(repertoire); columns >= frame.least_columns(repertoire);
         columns -= frame.column_step(repertoire)) {
      for (const bool swaps : {false, true}) {
        for (const auto& [a, b] : {std::pair{2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}})
          consider({frame, columns, swaps, a, b});
        for (int splits = 1; splits <= kMostSplits; ++splits) consider({frame, columns, swaps, 1, 1, splits});
      }
    }
  }
}

}  // namespace

// Without clusters, neighbouring blocks run in one GPC, which merges most of their requests for the same
// line. The blocks of a cluster gain only by multicast, since clusters are dealt to the GPCs in turn.
double Tiled::rows_from_l2() const {
  const double of_a = std::min(plan.rows, m());
  const double of_b = std::min(plan.columns, n());
  if (plan.cluster() > 1) return of_a / plan.sharing_a + of_b / plan.sharing_b;
  const auto among = [&](double neighbours) {
    const auto in_patch = [&](int64_t tiles) {
      const auto height = static_cast<double>(tiles);
      const double width = std::clamp<double>(neighbours / height, 1, ceil_div(n(), plan.columns));
      return tiles == 0 ? 0 : of_a / width + of_b / std::min(height, neighbours);
    };
    const int64_t rest = rows_of_tiles() % plan.patch_tiles;
    return std::lerp(in_patch(plan.patch_tiles), in_patch(rest),
                     static_cast<double>(rest) / static_cast<double>(rows_of_tiles()));
  };
  // Fitted with the ranking's constants. Blocks drift apart over several waves.
  const double unmerged = waves() > 1 ? 0.46 : 0.32;
  constexpr double kMergedInPairs = 0.13;
  return unmerged * among(1) + kMergedInPairs * among(2) + (1 - unmerged - kMergedInPairs) * among(8);
}

int64_t most_sums_of_parts(const Sizes& sizes, int multiprocessors) {
  const int parts = sizes.batch == 1 ? most_parts(sizes, multiprocessors) : 1;
  return parts > 1 ? int64_t{parts} * sizes.m * round_up(int64_t{sizes.n}, kSumsOfAWord) : 0;
}

std::vector<TilePlan> list_tilings(const Sizes& sizes, const Repertoire& repertoire, int multiprocessors) {
  std::vector<TilePlan> plans;
  const int most = repertoire.cuts_in_parts ? std::max(most_parts(sizes, multiprocessors), 1) : 1;
  for (int parts = 1; parts <= most; ++parts)
    add_tilings(sizes, repertoire_in(parts, sizes, repertoire), multiprocessors, parts, plans);
  return plans;
}

std::vector<TilePlan> vary_traffic(const Sizes& sizes, const Repertoire& repertoire, int multiprocessors,
                                   const TilePlan& plan) {
  std::vector<TilePlan> plans{plan};
  const auto add_patches = [&](TilePlan varied) {
    for (const int tiles : sensible_patches({sizes, varied})) {
      varied.patch_tiles = tiles;
      if (varied != plan) plans.push_back(varied);
    }
  };
  add_patches(plan);
  for (const auto& [a, b] : {std::pair{1, 1}, {2, 1}, {1, 2}}) {
    if (plan.splits > 1 || (a == plan.sharing_a && b == plan.sharing_b)) continue;
    const auto varied = completed(sizes, repertoire_in(plan.parts, sizes, repertoire), multiprocessors,
                                  {plan.frame, plan.columns, plan.swaps, a, b, 1, plan.parts});
    if (!varied) continue;
    if (a * b == 1) {
      add_patches(*varied);
    } else {
      plans.push_back(*varied);
    }
  }
  return plans;
}

std::vector<TilePlan> vary_pace(const Sizes& sizes, const Repertoire& repertoire, const TilePlan& plan) {
  std::vector<TilePlan> plans{plan};
  const auto add = [&](const TilePlan& varied) {
    if (std::ranges::find(plans, varied) == plans.end()) plans.push_back(varied);
  };
  const int most = most_staggered_slices({sizes, plan}, repertoire);
  for (const bool fetches_two_slices : {true, false}) {
    for (const int staggered_slices : {plan.staggered_slices, 0, std::min(most, 3), most}) {
      TilePlan varied = plan;
      varied.fetches_two_slices = fetches_two_slices;
      varied.staggered_slices = staggered_slices;
      add(varied);
    }
  }
  for (const int prefetched_slices : {plan.prefetched_slices / 2, 0}) {
    TilePlan varied = plan;
    varied.prefetched_slices = prefetched_slices;
    add(varied);
  }
  return plans;
}

}  // namespace kb::gemm
