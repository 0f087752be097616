#include "attention/schedule.h"

#include <array>
#include <numeric>
#include <queue>

namespace kb::attention {
namespace {

// An estimate of what a tile's first softmax and its stores take, which no MMA overlaps.
constexpr double kTileOverheadInKeyBlocks = 0.7;

// The keys and values of the heads that are worked on together. They must stay in L2 while q and out stream
// by.
constexpr int64_t kSectionBytes = 12 << 20;

struct BuiltTiling {
  Tiling tiling;
  double key_block_us;  // on an H200
};

// Short tiles are for shapes that would leave SMs idle. A narrow head leaves registers for a third warpgroup.
constexpr std::array<BuiltTiling, 5> kBuiltTilings{
    {{{128, 128}, 1.55}, {{64, 128}, 1.2}, {{192, 64}, 1.36}, {{128, 64}, 1.18}, {{64, 64}, 0.85}}};

// The first query of each tile of a sequence, from the last tile to the first.
std::vector<int> tile_starts(const Sizes& sizes, const Tiling& tiling) {
  std::vector<int> starts;
  for (int query = 0; query < sizes.seq; query += tiling.queries_from(query)) starts.push_back(query);
  return {starts.rbegin(), starts.rend()};
}

// In key blocks, until the last block ends.
double estimate_schedule(const Sizes& sizes, const Tiling& tiling, int blocks) {
  std::vector<double> costs;
  for (const int start : tile_starts(sizes, tiling))
    costs.push_back(cost_of(sizes, tiling, {0, 0, start, 0}));
  const auto [shortest, longest] = std::ranges::minmax(costs);
  return std::max({longest, std::reduce(costs.begin(), costs.end()) * sizes.batch * sizes.heads / blocks,
                   shortest * static_cast<double>(ceil_div(count_items(sizes, tiling), blocks))});
}

// Sections of heads one after the other, and in each the longest tiles first.
std::vector<WorkItem> items_in_order(const Sizes& sizes, const Tiling& tiling) {
  const int64_t kv_head_bytes = 2 * size_of(sizes.dtype) * sizes.kv_seq * sizes.head_dim;
  const int64_t kv_heads = int64_t{sizes.batch} * sizes.kv_heads;
  const int64_t sections = ceil_div(kv_heads, std::max(kSectionBytes / kv_head_bytes, int64_t{1}));
  const auto first_head = [&](int64_t section) {
    return kv_heads * section / sections * (sizes.heads / sizes.kv_heads);
  };
  const std::vector<int> starts = tile_starts(sizes, tiling);
  std::vector<WorkItem> items;
  for (int64_t section = 0; section < sections; ++section) {
    for (const int start : starts) {
      for (int64_t head = first_head(section); head < first_head(section + 1); ++head) {
        items.push_back({static_cast<int>(head / sizes.heads), static_cast<int>(head % sizes.heads), start,
                         WorkItem::kNone});
      }
    }
  }
  return items;
}

}  // namespace

Tiling choose_tiling(const Sizes& sizes, int multiprocessors) {
  std::vector<std::pair<Tiling, double>> estimates;
  for (auto [tiling, key_block_us] : kBuiltTilings) {
    if (tiling.head_dim != round_up(sizes.head_dim, 64)) continue;
    for (const int first_queries : {int{tiling.queries}, (sizes.seq - 1) % tiling.queries + 1}) {
      tiling.first_queries = first_queries;
      estimates.emplace_back(tiling, key_block_us * estimate_schedule(sizes, tiling, multiprocessors));
    }
  }
  return std::ranges::min(estimates, {}, &std::pair<Tiling, double>::second).first;
}

int64_t count_items(const Sizes& sizes, const Tiling& tiling) {
  return int64_t{sizes.batch} * sizes.heads * ceil_div(sizes.seq, tiling.queries);
}

double cost_of(const Sizes& sizes, const Tiling& tiling, const WorkItem& item) {
  return key_blocks_of(sizes, tiling, item.first_query).count + kTileOverheadInKeyBlocks;
}

std::vector<WorkItem> schedule(const Sizes& sizes, const Tiling& tiling, int blocks) {
  std::vector<WorkItem> items = items_in_order(sizes, tiling);
  using Running = std::pair<double, int>;  // when an item ends, and its index
  std::priority_queue<Running, std::vector<Running>, std::greater<>> running;
  for (int index = 0; index < std::ssize(items); ++index) {
    double start = 0;
    if (index >= blocks) {
      start = running.top().first;
      items[running.top().second].next = index;
      running.pop();
    }
    running.emplace(start + cost_of(sizes, tiling, items[index]), index);
  }
  return items;
}

}  // namespace kb::attention
