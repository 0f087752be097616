// A model of a tiling's time. It has only to put the best near the front, and to tell when to split K.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "gemm/tiles.h"

namespace kb::gemm {
namespace {

// At the power cap the clock falls and memory does not, so loads hide wholly behind the MMAs.
enum class Clock { full, capped };

// The largest of its parts, and at full clock a little more where others come near it.
double overlapped(Clock clock, std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += time * time * time * time;
  return std::lerp(std::max(times), std::sqrt(std::sqrt(sum)), clock == Clock::full ? 1 : 0.1);
}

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

// The constants here and below are microseconds, fitted on an H100 to the likely tilings of 264 GEMMs.
double k_block_us(const Tiled& tiled, Clock clock) {
  constexpr double kMultiplyAColumn = 1.16e-3;  // of a WGMMA tile
  constexpr double kWgmmaTileInColumns = 32.7;  // a narrow MMA waits for its WGMMA tile from shared memory
  constexpr double kLoadALine = 4.28e-4;        // into one SM
  constexpr double kServeALine = 1.27e-5;       // out of L2
  constexpr double kRefillAStage = 1.09;

  const TilePlan& plan = tiled.plan;
  const double columns = plan.columns;
  const double lines = lines_of_a_row(tiled.sizes);
  const double multiply =
      kMultiplyAColumn * plan.cta_tile.wgmma_tiles() * std::max(columns, kWgmmaTileInColumns + columns / 2);
  return overlapped(clock,
                    {multiply, kLoadALine * (plan.rows + columns) * lines,
                     kServeALine * plan.blocks * tiled.rows_from_l2() * lines, kRefillAStage / plan.stages});
}

// In bytes read. Memory takes longer over results that arrive in parts of lines.
double cost_of_a_written_byte(const Tiled& tiled) {
  constexpr double kSwapped = 0.353;
  constexpr double kSharingLines = 0.191;
  const TilePlan& plan = tiled.plan;
  if (plan.swaps) return 1 + kSwapped;
  const size_t element_bytes = plan.workspace_splits > 1 ? sizeof(float) : size_of(tiled.sizes.out_dtype());
  return 1 + kSharingLines * share_off_a_line(plan.columns * static_cast<int64_t>(element_bytes));
}

double estimate_us(const Tiled& tiled, Clock clock) {
  constexpr double kStart = 2.64;
  constexpr double kLoadAFirstRow = 1.11e-3;
  constexpr double kDoubleTheMulticast = 0.124;
  constexpr double kMoveAByte = 3.41e-7;
  constexpr double kStoreAByte = 1.63e-5;  // from one SM
  constexpr double kMeetSplits = 0.306;
  constexpr double kMeetASplit = 0.0525;
  constexpr double kSendASum = 1.61e-4;
  constexpr double kStartAddingPartials = 1.07;
  constexpr double kAddASum = 1.66e-6;

  const auto& [sizes, plan] = tiled;
  const auto waves = static_cast<double>(tiled.waves());
  const auto out_bytes = static_cast<double>(size_of(sizes.out_dtype()));
  const double bytes =
      sizes.batch * ((1.0 * sizes.m + sizes.n) * sizes.k * static_cast<double>(size_of(sizes.dtype)) +
                     out_bytes * sizes.m * sizes.n * cost_of_a_written_byte(tiled));
  const double sums = 1.0 * std::min(plan.rows, tiled.m()) * std::min(plan.columns, tiled.n());
  const double start = kStart + kLoadAFirstRow * (plan.rows + plan.columns) +
                       kDoubleTheMulticast * std::log2(plan.multicast_size());
  const double mmas = waves * static_cast<double>(tiled.mmas_of_a_block()) * k_block_us(tiled, clock);
  // In turns, only the last store is waited for.
  const double stores = kStoreAByte * (plan.workspace_splits > 1 ? sizeof(float) : out_bytes) * sums /
                        plan.cluster_splits * (plan.cta_tile.ping_pong ? 1 : waves);
  const double whole = start + overlapped(clock, {mmas, kMoveAByte * bytes}) + stores;
  if (plan.workspace_splits > 1)
    return whole + kStartAddingPartials + kAddASum * sizes.m * sizes.n * plan.workspace_splits;
  if (plan.cluster_splits == 1) return whole;
  return whole + kMeetSplits + kMeetASplit * plan.cluster_splits +
         kSendASum * sums * (1 - 1.0 / plan.cluster_splits);
}

struct Rated {
  TilePlan plan;
  double full_us;
  double capped_us;
};

}  // namespace

std::vector<TilePlan> rank_tilings(const Sizes& sizes, const KernelTraits& traits, int multiprocessors) {
  constexpr double kLongUs = 100;
  constexpr size_t kMaxOfLong = 12;
  constexpr size_t kMaxOfShort = 30;
  constexpr size_t kForTheCappedClock = 7;
  // The model knows least of how a GPC merges requests.
  constexpr size_t kWithoutMulticast = 6;

  std::vector<Rated> rest;
  for (const TilePlan& plan : list_tilings(sizes, traits, multiprocessors))
    rest.push_back(
        {plan, estimate_us({sizes, plan}, Clock::full), estimate_us({sizes, plan}, Clock::capped)});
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
