// A model of a tiling's time. It has only to put the best near the front, and to tell when to split K.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "gemm/tiles.h"

namespace kb::gemm {
namespace {

// At the power cap the clock falls and memory does not, so loads hide wholly behind the products.
enum class Clock { full, capped };

// The largest of its parts, and at full clock a little more where others come near it.
double overlapped(Clock clock, std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += time * time * time * time;
  return std::lerp(std::max(times), std::sqrt(std::sqrt(sum)), clock == Clock::full ? 1 : 0.1);
}

// A row's slice touches two lines of L2, unless it starts on one.
double lines_of_a_row(const Sizes& sizes) {
  const int64_t elements = sizes.reads_transposed() ? sizes.n : sizes.k;
  const int64_t pitch = round_up(elements * static_cast<int64_t>(size_of(sizes.operand_dtype())), 16);
  return 2 - static_cast<double>(std::gcd(pitch, kTileRowBytes)) / kTileRowBytes;
}

// The constants here and below are microseconds, fitted on an H100 to the likely tilings of 230 products.
double slice_us(const Tiled& tiled, Clock clock) {
  constexpr double kMultiplyAColumn = 1.09e-3;  // of a strip
  constexpr double kStripInColumns = 30;        // a narrow product waits for its strip from shared memory
  constexpr double kLoadALine = 4.52e-4;        // into one SM
  constexpr double kServeALine = 1.42e-5;       // out of L2
  constexpr double kRefillAStage = 1.06;
  constexpr double kCappedSlowdown = 1.15;

  const TilePlan& plan = tiled.plan;
  const double columns = plan.columns;
  const double lines = lines_of_a_row(tiled.sizes);
  const double multiply =
      kMultiplyAColumn * plan.frame.strips() * std::max(columns, kStripInColumns + columns / 2);
  return overlapped(
      clock,
      {multiply * (clock == Clock::capped ? kCappedSlowdown : 1), kLoadALine * (plan.rows + columns) * lines,
       kServeALine * plan.blocks * tiled.rows_from_l2() * lines, kRefillAStage / plan.stages});
}

double estimate_us(const Tiled& tiled, Clock clock) {
  constexpr double kStart = 2.38;
  constexpr double kLoadAFirstRow = 3.03e-3;
  constexpr double kDoubleTheSharing = 0.179;
  constexpr double kMoveAByte = 3.16e-7;
  constexpr double kStoreAByte = 2.5e-5;  // from one SM
  constexpr double kMeetSplits = 0.174;
  constexpr double kMeetASplit = 0.068;
  constexpr double kSendASum = 8.8e-5;
  constexpr double kStartAddingParts = 0.875;
  constexpr double kAddASum = 1.08e-6;

  const auto& [sizes, plan] = tiled;
  const auto waves = static_cast<double>(tiled.waves());
  const auto out_bytes = static_cast<double>(size_of(sizes.out_dtype()));
  const double bytes =
      sizes.batch * ((1.0 * sizes.m + sizes.n) * sizes.k * static_cast<double>(size_of(sizes.dtype)) +
                     out_bytes * sizes.m * sizes.n);
  const double sums = 1.0 * std::min(plan.rows, tiled.m()) * std::min(plan.columns, tiled.n());
  const double start =
      kStart + kLoadAFirstRow * (plan.rows + plan.columns) + kDoubleTheSharing * std::log2(plan.sharing());
  const double products = waves * static_cast<double>(tiled.products_of_a_block()) * slice_us(tiled, clock);
  // In turns, only the last store is waited for.
  const double stores = kStoreAByte * (plan.parts > 1 ? sizeof(float) : out_bytes) * sums / plan.splits *
                        (plan.frame.ping_pong ? 1 : waves);
  const double whole = start + overlapped(clock, {products, kMoveAByte * bytes}) + stores;
  if (plan.parts > 1) return whole + kStartAddingParts + kAddASum * sizes.m * sizes.n * plan.parts;
  if (plan.splits == 1) return whole;
  return whole + kMeetSplits + kMeetASplit * plan.splits + kSendASum * sums * (1 - 1.0 / plan.splits);
}

struct Rated {
  TilePlan plan;
  double full_us;
  double capped_us;
};

}  // namespace

std::vector<TilePlan> rank_tilings(const Sizes& sizes, const Repertoire& repertoire, int multiprocessors) {
  constexpr double kLongUs = 100;
  constexpr size_t kMostOfLong = 12;
  constexpr size_t kMostOfShort = 30;
  constexpr size_t kForTheCappedClock = 7;
  // The model knows least of how a GPC merges requests.
  constexpr size_t kWithoutMulticast = 6;

  std::vector<Rated> rest;
  for (const TilePlan& plan : list_tilings(sizes, repertoire, multiprocessors))
    rest.push_back(
        {plan, estimate_us({sizes, plan}, Clock::full), estimate_us({sizes, plan}, Clock::capped)});
  const Rated likeliest = std::ranges::min(rest, {}, &Rated::full_us);
  const bool is_long = likeliest.full_us > kLongUs;
  std::erase_if(rest, [&](const Rated& other) { return !other.plan.divides_k_like(likeliest.plan); });

  // Over a long product, tilings that are alike in these take the same time.
  const auto outline = [&](const TilePlan& plan) {
    return std::tuple(plan.frame.rows * plan.columns, plan.frame.ping_pong, Tiled{sizes, plan}.waves());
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
  take_best(&Rated::full_us, (is_long ? kMostOfLong : kMostOfShort - kWithoutMulticast) - kForTheCappedClock);
  take_best(&Rated::capped_us, kForTheCappedClock);
  if (is_long) return ranked;
  std::erase_if(rest, [](const Rated& other) { return other.plan.sharing() > 1; });
  take_best(&Rated::full_us, kWithoutMulticast);
  return ranked;
}

}  // namespace kb::gemm
