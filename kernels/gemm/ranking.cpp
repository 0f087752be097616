// A model of a tiling's time. It has only to put the best near the front, and to tell when to split K.
#include <algorithm>
#include <cmath>

#include "gemm/tiles.h"

namespace kb::gemm {
namespace {

constexpr size_t kMostTimed = 24;

// The largest of its parts, and a little more where others come near it.
double overlapped(std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += time * time * time * time;
  return std::sqrt(std::sqrt(sum));
}

// The constants here and below are microseconds, fitted on an H100 to the likely tilings of 150 products.
double slice_us(const Tiled& tiled, const Repertoire& repertoire) {
  constexpr double kMultiplyAColumn = 1.12e-3;  // of a strip
  constexpr double kPromotionFactor = 1.09;
  constexpr double kStripInColumns = 34;  // a narrow product waits for its strip from shared memory
  constexpr double kLoadARow = 7.75e-4;   // into one SM
  constexpr double kServeARow = 1.34e-5;  // out of L2
  constexpr double kLeast = 0.08;

  const TilePlan& plan = tiled.plan;
  const double columns = plan.columns;
  const double served = 1.0 * std::min(plan.rows, tiled.m()) / plan.sharing_a +
                        1.0 * std::min(plan.columns, tiled.n()) / plan.sharing_b;
  return overlapped(
      {kMultiplyAColumn * plan.frame.strips() * std::max(columns, kStripInColumns + columns / 2) *
           (repertoire.promotes ? kPromotionFactor : 1),
       kLoadARow * (plan.rows + columns), kServeARow * plan.blocks * served, kLeast});
}

double estimate_us(const Tiled& tiled, const Repertoire& repertoire) {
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
      waves * static_cast<double>(tiled.products_of_a_block()) * slice_us(tiled, repertoire);
  // In turns, only the last store is waited for.
  const double stores = kStoreAByte * out_bytes * sums / plan.splits * (plan.frame.ping_pong ? 1 : waves) *
                        (plan.swaps ? kSwappedStoreFactor : 1);
  const double whole = kStart + kDoubleTheSharing * std::log2(plan.sharing()) +
                       overlapped({products, kMoveAByte * bytes}) + stores;
  if (plan.splits == 1) return whole;
  return kDoubtOfSplits *
         (whole + kMeetSplits + kMeetASplit * plan.splits + kSendASum * sums * (1 - 1.0 / plan.splits));
}

}  // namespace

std::vector<TilePlan> rank_tilings(const Sizes& sizes, const Repertoire& repertoire, int multiprocessors) {
  std::vector<TilePlan> plans = list_tilings(sizes, repertoire, multiprocessors);
  std::ranges::stable_sort(plans, {},
                           [&](const TilePlan& plan) { return estimate_us({sizes, plan}, repertoire); });
  std::erase_if(plans,
                [splits = plans.front().splits](const TilePlan& plan) { return plan.splits != splits; });
  plans.resize(std::min(plans.size(), kMostTimed));
  return plans;
}

}  // namespace kb::gemm
