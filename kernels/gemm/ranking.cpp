// Which tilings are worth timing, by the cost model.
#include <algorithm>
#include <numeric>

#include "gemm/tiles.h"

namespace kb::gemm {
namespace {

using tile::Clock;

// Of runs that start `pitch` bytes apart.
double share_off_a_line(int64_t pitch) {
  return 1 - static_cast<double>(std::gcd(pitch, kTileRowBytes)) / kTileRowBytes;
}

// A row's k-block touches two lines of L2, unless it starts on one.
double lines_of_a_row(const Sizes& sizes) {
  const int64_t elements = sizes.reads_transposed() ? sizes.n : sizes.k;
  const int64_t pitch = round_up(elements * static_cast<int64_t>(size_of(sizes.operand_dtype())), 16);
  return 1 + share_off_a_line(pitch);
}

// In bytes read.
double cost_of_a_written_byte(const Tiled& tiled, const tile::CostModel& model) {
  const TilePlan& plan = tiled.plan;
  if (plan.swaps) return 1 + model.writing_transposed;
  const size_t element_bytes = plan.workspace_splits > 1 ? sizeof(float) : size_of(tiled.sizes.out_dtype());
  return 1 +
         model.writing_shared_lines * share_off_a_line(plan.columns * static_cast<int64_t>(element_bytes));
}

struct Rated {
  TilePlan plan;
  double full_us;
  double capped_us;
};

}  // namespace

tile::TiledWork Tiled::work(const tile::CostModel& model) const {
  const auto out_bytes = static_cast<double>(size_of(sizes.out_dtype()));
  const double results = 1.0 * sizes.m * sizes.n;
  const double operand_bytes =
      (1.0 * sizes.m + sizes.n) * sizes.k * static_cast<double>(size_of(sizes.dtype));
  return {.blocks = plan.blocks,
          .waves = static_cast<double>(waves()),
          .k_blocks = static_cast<double>(mmas_of_a_block()),
          .wgmma_tiles = plan.cta_tile.wgmma_tiles(),
          .wgmma_columns = plan.columns,
          .scales_k_blocks = sizes.is_block_scaled,
          .loaded_rows = plan.rows + plan.columns,
          .rows_from_l2 = rows_from_l2(model),
          .lines_of_a_row = lines_of_a_row(sizes),
          .k_blocks_in_flight = plan.stages,
          .multicast_size = plan.multicast_size(),
          .bytes = sizes.batch * (operand_bytes + out_bytes * results * cost_of_a_written_byte(*this, model)),
          .sums = 1.0 * std::min(plan.rows, m()) * std::min(plan.columns, n()),
          .bytes_of_a_sum = plan.workspace_splits > 1 ? sizeof(float) : out_bytes,
          .overlaps_stores = plan.cta_tile.ping_pong,
          .cluster_splits = plan.cluster_splits,
          .partial_sums = plan.workspace_splits > 1 ? results * plan.workspace_splits : 0};
}

std::vector<TilePlan> rank_tilings(const Sizes& sizes, const KernelTraits& traits, int multiprocessors) {
  constexpr double kLongUs = 100;
  constexpr size_t kMaxOfLong = 12;
  constexpr size_t kMaxOfShort = 30;
  constexpr size_t kForTheCappedClock = 7;
  // The model knows least of how a GPC merges requests.
  constexpr size_t kWithoutMulticast = 6;

  std::vector<Rated> rest;
  for (const TilePlan& plan : list_tilings(sizes, traits, multiprocessors)) {
    const tile::TiledWork work = Tiled{sizes, plan}.work();
    rest.push_back({plan, estimate_us(work, Clock::full), estimate_us(work, Clock::capped)});
  }
  const Rated likeliest = std::ranges::min(rest, {}, &Rated::full_us);
  const bool is_long = likeliest.full_us > kLongUs;
  std::erase_if(rest, [&](const Rated& other) { return !other.plan.divides_k_like(likeliest.plan); });

  // Over a long GEMM, tilings that are alike in these take the same time.
  const auto outline = [&](const TilePlan& plan) {
    return std::tuple(plan.cta_tile.rows * plan.columns, plan.cta_tile.ping_pong, Tiled{sizes, plan}.waves());
  };
  std::vector<TilePlan> ranked;
  const auto take_best = [&](double Rated::* time, size_t count) {
    for (; count > 0 && !rest.empty(); --count) {
      const TilePlan best = ranked.emplace_back(std::ranges::min(rest, {}, time).plan);
      std::erase_if(rest, [&](const Rated& other) {
        return is_long ? outline(other.plan) == outline(best) : other.plan == best;
      });
    }
  };
  take_best(&Rated::full_us, (is_long ? kMaxOfLong : kMaxOfShort - kWithoutMulticast) - kForTheCappedClock);
  take_best(&Rated::capped_us, kForTheCappedClock);
  if (is_long) return ranked;
  std::erase_if(rest, [](const Rated& other) { return other.plan.multicast_size() > 1; });
  take_best(&Rated::full_us, kWithoutMulticast);
  return ranked;
}

}  // namespace kb::gemm
