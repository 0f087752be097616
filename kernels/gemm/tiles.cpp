#include "gemm/tiles.h"

#include <algorithm>
#include <cmath>

namespace kb::gemm {
namespace {

constexpr size_t kMostTimed = 8;
constexpr int kMostStages = 24;
constexpr int kMostSplits = 8;
constexpr int kLeastSlicesOfASplit = 4;

int64_t count_slices(const Sizes& sizes) {
  return ceil_div(int64_t{sizes.k} * size_of(sizes.operand_dtype()), kTileRowBytes);
}

// Of slices, for one tile.
int64_t count_products(const Sizes& sizes) { return count_slices(sizes) * (sizes.is_split_f32() ? 3 : 1); }

int64_t count_tiles(const Sizes& sizes, const TilePlan& plan) {
  return sizes.batch * round_up(ceil_div(int64_t{sizes.m}, plan.tile.rows), plan.sharing_b()) *
         round_up(ceil_div(int64_t{sizes.n}, plan.tile.columns), plan.sharing_a());
}

// The largest of its parts, and a little more where others come near it.
double overlapped(std::initializer_list<double> times) {
  constexpr double kPower = 6;
  double sum = 0;
  for (const double time : times) sum += std::pow(time, kPower);
  return std::pow(sum, 1 / kPower);
}

// The constants are microseconds, fitted on an H100 to every tiling of the shapes of the `models` mode.
// kSendASum is about twice its fitted value, which split large tiles too readily.
double estimate_us(const Sizes& sizes, const TilePlan& plan) {
  constexpr double kStart = 3.5;
  constexpr double kMultiplyAColumn = 1.06e-3;  // of a strip, over one slice
  constexpr double kLoadARow = 1.01e-3;         // into one SM
  constexpr double kServeARow = 1.08e-3 / 132;  // out of L2
  constexpr double kLeastSlice = 0.14;
  constexpr double kReadAByte = 1 / 3.13e6;
  constexpr double kStoreAResult = 5.3e-5;
  constexpr double kPairBlocks = 0.7;
  constexpr double kMeetSplits = 1.5;
  constexpr double kSendASum = 3e-4;
  // Only one way to split K is timed, so a split must promise more than the model's error.
  constexpr double kDoubtOfSplits = 1.08;

  const int columns = plan.tile.columns;
  const double rows = std::min(plan.rows, sizes.m);
  const double slice = overlapped(
      {kMultiplyAColumn * plan.tile.strips() * columns, kLoadARow * (plan.rows + columns),
       kServeARow * plan.blocks * (rows / plan.sharing_a() + 1.0 * columns / plan.sharing_b()), kLeastSlice});
  const auto slices = static_cast<double>(ceil_div(count_products(sizes), plan.splits));
  const auto waves = static_cast<double>(ceil_div(count_tiles(sizes, plan) * plan.splits, plan.blocks));
  const double bytes =
      (1.0 * sizes.m + sizes.n) * sizes.k * sizes.batch * static_cast<double>(size_of(sizes.dtype));
  // In turns, only the last store is waited for.
  const double stores = (plan.tile.ping_pong ? 1 : waves) * rows * columns / plan.splits *
                        static_cast<double>(size_of(sizes.out_dtype())) / 2;
  const double whole =
      kStart + overlapped({waves * slices * slice, kReadAByte * bytes}) + kStoreAResult * stores;
  if (plan.splits > 1) return kDoubtOfSplits * (whole + kMeetSplits + kSendASum * rows * columns);
  return whole + (plan.sharing() > 1 ? kPairBlocks : 0);
}

bool suits(const Sizes& sizes, const TilePlan& plan, int multiprocessors) {
  const Tile& tile = plan.tile;
  if (!tile.is_built_for(sizes.dtype == DType::e4m3 || sizes.is_split_f32()) ||
      plan.cluster() > multiprocessors)
    return false;
  if (sizes.m <= hopper::kWarpgroupRows && (tile.strips() > 1 || plan.sharing() > 1)) return false;
  if (plan.splits > 1) {
    // A cluster lies within one group of SMs, so large ones leave some of each group over.
    const int usable =
        plan.splits == 2 ? multiprocessors : multiprocessors * (plan.splits <= 4 ? 85 : 78) / 100;
    return !tile.ping_pong && plan.sharing() == 1 && count_tiles(sizes, plan) * plan.splits <= usable &&
           count_slices(sizes) >= int64_t{kLeastSlicesOfASplit} * plan.splits;
  }
  return plan.multicast == Multicast::a ? sizes.n > tile.columns
                                        : plan.multicast == Multicast::none || sizes.m > tile.rows;
}

std::vector<TilePlan> likeliest(const Sizes& sizes, std::vector<TilePlan> plans) {
  std::ranges::stable_sort(plans, {}, [&](const TilePlan& plan) { return estimate_us(sizes, plan); });
  std::erase_if(plans,
                [splits = plans.front().splits](const TilePlan& plan) { return plan.splits != splits; });
  plans.resize(std::min(plans.size(), kMostTimed));
  return plans;
}

}  // namespace

std::vector<TilePlan> list_tilings(const Sizes& sizes, int multiprocessors, std::span<const Tile> tiles,
                                   int most_splits) {
  std::vector<TilePlan> plans;
  for (const Tile& tile : tiles) {
    // Multicast in fours leaves too many SMs without a block.
    for (const Multicast multicast : {Multicast::a, Multicast::b, Multicast::none}) {
      for (int splits = 1; splits <= most_splits; ++splits) {
        TilePlan plan{tile, multicast, splits, tile.rows, kMostStages};
        if (!suits(sizes, plan, multiprocessors)) continue;
        plan.batch = sizes.batch;
        if (sizes.m < hopper::kWarpgroupRows && !sizes.reads_transposed()) plan.rows = round_up(sizes.m, 8);
        while (plan.shared_bytes() > hopper::kMostSharedBytes) --plan.stages;
        // No more blocks than the last wave needs, so that all of them end together.
        const int64_t pieces = count_tiles(sizes, plan) * splits;
        const int64_t waves = ceil_div(pieces, multiprocessors - multiprocessors % plan.cluster());
        plan.blocks = static_cast<int>(round_up(ceil_div(pieces, waves), plan.cluster()));
        // Each stage's barriers take time to create. Split sums need the room of all stages.
        if (splits == 1)
          plan.stages = static_cast<int>(
              std::clamp<int64_t>(waves * count_products(sizes), std::min(plan.stages, 4), plan.stages));
        plans.push_back(plan);
      }
    }
  }
  return plans;
}

std::vector<TilePlan> rank_tilings(const Sizes& sizes, int multiprocessors) {
  if (sizes.reads_transposed() || sizes.dtype == DType::i8) return rank_main_tilings(sizes, multiprocessors);
  return likeliest(sizes, list_tilings(sizes, multiprocessors, kTiles, kMostSplits));
}

std::vector<TilePlan> rank_main_tilings(const Sizes& sizes, int multiprocessors) {
  return likeliest(sizes, list_tilings(sizes, multiprocessors, std::span(kTiles).first(kMainTiles), 1));
}

}  // namespace kb::gemm
