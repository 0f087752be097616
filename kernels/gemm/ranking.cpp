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

// The constants here and below are microseconds, fitted on an H100 to the likely tilings of 200 products.
double slice_us(const Tiled& tiled, const Repertoire& repertoire, Clock clock) {
  constexpr double kMultiplyAColumn = 1.12e-3;  // of a strip
  constexpr double kPromotionFactor = 1.09;
  constexpr double kStripInColumns = 34;   // a narrow product waits for its strip from shared memory
  constexpr double kLoadARow = 7.75e-4;    // into one SM
  constexpr double kServeALine = 1.05e-5;  // out of L2
  constexpr double kLeast = 0.08;

  const TilePlan& plan = tiled.plan;
  const double columns = plan.columns;
  const double served = 1.0 * std::min(plan.rows, tiled.m()) / plan.sharing_a +
                        1.0 * std::min(plan.columns, tiled.n()) / plan.sharing_b;
  return overlapped(
      clock, {kMultiplyAColumn * plan.frame.strips() * std::max(columns, kStripInColumns + columns / 2) *
                  (repertoire.promotes ? kPromotionFactor : 1),
              kLoadARow * (plan.rows + columns),
              kServeALine * plan.blocks * served * lines_of_a_row(tiled.sizes), kLeast});
}

double estimate_us(const Tiled& tiled, const Repertoire& repertoire, Clock clock) {
  constexpr double kStart = 2.45;
  constexpr double kDoubleTheSharing = 0.127;
  constexpr double kMoveAByte = 3.34e-7;
  constexpr double kStoreAByte = 3e-5;  // from one SM
  constexpr double kSwappedStoreFactor = 1.11;
  constexpr double kMeetSplits = 0.47;
  constexpr double kMeetASplit = 0.11;
  constexpr double kSendASum = 1.7e-4;
  // Only one way to split K is timed, so a split must promise more than a tie.
  constexpr double kDoubtOfSplits = 1.02;

  const auto& [sizes, plan] = tiled;
  const auto waves = static_cast<double>(tiled.waves());
  const auto out_bytes = static_cast<double>(size_of(sizes.out_dtype()));
  const double bytes =
      sizes.batch * ((1.0 * sizes.m + sizes.n) * sizes.k * static_cast<double>(size_of(sizes.dtype)) +
                     out_bytes * sizes.m * sizes.n);
  const double sums = 1.0 * std::min(plan.rows, tiled.m()) * std::min(plan.columns, tiled.n());
  const double products =
      waves * static_cast<double>(tiled.products_of_a_block()) * slice_us(tiled, repertoire, clock);
  // In turns, only the last store is waited for.
  const double stores = kStoreAByte * out_bytes * sums / plan.splits * (plan.frame.ping_pong ? 1 : waves) *
                        (plan.swaps ? kSwappedStoreFactor : 1);
  const double whole = kStart + kDoubleTheSharing * std::log2(plan.sharing()) +
                       overlapped(clock, {products, kMoveAByte * bytes}) + stores;
  if (plan.splits == 1) return whole;
  return kDoubtOfSplits *
         (whole + kMeetSplits + kMeetASplit * plan.splits + kSendASum * sums * (1 - 1.0 / plan.splits));
}

}  // namespace

std::vector<TilePlan> rank_tilings(const Sizes& sizes, const Repertoire& repertoire, int multiprocessors) {
  // Long products are told apart only once the card is hot, and so no more are offered than a race keeps to
  // its end.
  constexpr double kLongUs = 60;
  constexpr size_t kMostOfLong = 8;
  constexpr size_t kMostOfShort = 24;
  constexpr size_t kForTheCappedClock = 4;
  // A short product can do better with no multicast than the model says.
  constexpr size_t kWithoutMulticast = 6;

  std::vector<TilePlan> rest = list_tilings(sizes, repertoire, multiprocessors);
  std::vector<TilePlan> ranked;
  const auto is_long = [&](const TilePlan& plan) {
    return estimate_us({sizes, plan}, repertoire, Clock::full) > kLongUs;
  };
  // Over a long product, tilings that are alike in these take the same time.
  const auto outline = [&](const TilePlan& plan) {
    return std::tuple(plan.frame.rows * plan.columns, plan.frame.ping_pong, plan.splits,
                      Tiled{sizes, plan}.waves());
  };
  const auto take_best = [&](Clock clock, size_t count) {
    std::ranges::stable_sort(
        rest, {}, [&](const TilePlan& plan) { return estimate_us({sizes, plan}, repertoire, clock); });
    for (; count > 0 && !rest.empty(); --count) {
      const TilePlan best = ranked.emplace_back(rest.front());
      rest.erase(rest.begin());
      if (is_long(best))
        std::erase_if(rest, [&](const TilePlan& plan) { return outline(plan) == outline(best); });
    }
  };
  take_best(Clock::full, 1);
  std::erase_if(rest, [&](const TilePlan& plan) { return plan.splits != ranked.front().splits; });
  const bool is_short = !is_long(ranked.front());
  take_best(Clock::full,
            (is_short ? kMostOfShort - kWithoutMulticast : kMostOfLong) - kForTheCappedClock - 1);
  take_best(Clock::capped, kForTheCappedClock);
  if (is_short) {
    std::erase_if(rest, [](const TilePlan& plan) { return plan.sharing() > 1; });
    take_best(Clock::full, kWithoutMulticast);
  }
  return ranked;
}

}  // namespace kb::gemm
