#include "common/rowwise.h"

#include <algorithm>
#include <bit>

#include "common/tiling.h"

namespace kb::rowwise {

Plan deal(const Rows& rows, const Card& card, int words, int wanted_lanes, int most_lanes) {
  constexpr int kSmallBlock = 128;
  const int64_t threads = ceil_div(rows.words(), words);
  Plan plan{.words = words};
  if (threads <= kWarp) {
    plan.lanes = static_cast<int>(std::bit_ceil(static_cast<uint64_t>(threads)));
    plan.rows_per_block = kSmallBlock / plan.lanes;
    return plan;
  }
  while (card.has_clusters && plan.cluster < kMostCluster && threads > int64_t{plan.cluster} * wanted_lanes)
    plan.cluster *= 2;
  plan.lanes =
      static_cast<int>(std::min<int64_t>(round_up(ceil_div(threads, plan.cluster), kWarp), most_lanes));
  plan.passes = static_cast<int>(ceil_div(threads, plan.cluster * plan.lanes));
  return plan;
}

// Few rows want many short threads, for latency. Many want several loads in flight from each thread, and
// blocks small enough that some of an SM's are loading while others reduce.
Plan choose_plan(const Rows& rows, const Card& card, int most_lanes) {
  constexpr int64_t kResidentThreads = 1024;
  constexpr int kWantedLanes = 512;
  constexpr int kMostLanesOfShortThreads = 320;
  // Fewer would leave a row's threads short of a whole 128-byte line in each load.
  constexpr int kLeastLanes = 8;
  const bool are_few = rows.count * rows.words() < 2 * card.multiprocessors * kResidentThreads;
  int least_words = rows.are_aligned() && are_few ? 1 : 4;
  while (rows.are_aligned() && least_words > 1 && rows.words() < kLeastLanes * least_words) least_words /= 2;
  if (rows.are_aligned() && rows.words() > 2 * kWarp && rows.words() <= 2 * kMostLanesOfShortThreads)
    least_words = std::min(least_words, 2);
  // An operation that is short of registers does better in a cluster than with longer threads.
  const bool prefers_clusters = are_few || most_lanes <= kWantedLanes;
  for (int words = least_words; words < 8; words *= 2) {
    const Plan plan = deal(rows, card, words, kWantedLanes, most_lanes);
    if (plan.passes == 1 && (plan.cluster == 1 || prefers_clusters)) return plan;
  }
  return deal(rows, card, 8, kWantedLanes, most_lanes);
}

}  // namespace kb::rowwise
