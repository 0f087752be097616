#include "common/rowwise.h"

#include <bit>

namespace kb::rowwise {
namespace {

// With so many words a thread. The cluster grows until `passes` of about `wanted_lanes` hold the row.
Plan deal(const Rows& rows, const Gpu& gpu, int words, int passes, int wanted_lanes, int max_lanes) {
  constexpr int kSmallBlock = 128;
  Plan plan{.words = words, .passes = passes};
  const int places = rows.words() + (plan.uses_pass_kernel() ? rows.max_skew() : 0);
  const int threads = std::max(ceil_div(places, words), rows.are_aligned() ? 1 : kMinUnalignedLanes);
  if (threads <= kWarp) {
    plan.lanes = static_cast<int>(std::bit_ceil(static_cast<unsigned>(threads)));
    plan.rows_per_block = kSmallBlock / plan.lanes;
    return plan;
  }
  while (gpu.has_clusters && plan.cluster < kMaxCluster && threads > plan.cluster * passes * wanted_lanes)
    plan.cluster *= 2;
  plan.passes = std::max(passes, ceil_div(threads, plan.cluster * max_lanes));
  plan.lanes = round_up(ceil_div(threads, plan.cluster * plan.passes), kWarp);
  plan.stashed_passes = std::min(plan.passes - 1, kMaxStashBytes / (words * plan.lanes * kWordBytes));
  return plan;
}

// Few rows want many short threads, for latency. Many want several loads in flight from each thread, unless a
// small block can have a row to itself.
int min_words_of_a_thread(const Rows& rows, bool are_few) {
  const int words = rows.words();
  if (!rows.are_aligned()) return words > 4 * kWarp && words <= 10 * kWarp ? 2 : 4;
  if (are_few) return 1;
  if (words > 2 * kWarp) return words <= 4 * kWarp ? 1 : words <= 20 * kWarp ? 2 : 4;
  // Fewer would leave a row's threads short of a whole 128-byte line in each load.
  constexpr unsigned kMinLanes = 8;
  return static_cast<int>(std::bit_floor(std::clamp(words / kMinLanes, 1U, 4U)));
}

}  // namespace

// Blocks stay small enough that some of an SM's are loading while others reduce.
Plan choose_plan(const Rows& rows, const Gpu& gpu, const Budget& budget) {
  constexpr int64_t kResidentThreads = 1024;
  constexpr int kWantedLanesOfFewRows = 512;
  const bool are_few = int64_t{rows.count} * rows.words() < 2 * gpu.multiprocessors * kResidentThreads;
  const int wanted_lanes = are_few ? kWantedLanesOfFewRows : budget.max_lanes / 2;
  for (int words = min_words_of_a_thread(rows, are_few); words <= std::max(4, budget.pass_words);
       words *= 2) {
    const Plan plan = deal(rows, gpu, words, 1, wanted_lanes, budget.max_lanes);
    if (plan.passes == 1 && (plan.cluster == 1 || are_few)) return plan;
  }
  return deal(rows, gpu, budget.pass_words, budget.wanted_passes, budget.wanted_pass_lanes, budget.max_lanes);
}

}  // namespace kb::rowwise
