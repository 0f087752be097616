#include "attention/schedule.h"

#include <queue>

namespace kb::attention {
namespace {

// An estimate of what a tile's first softmax and its stores take, which no MMA overlaps.
constexpr double kTileOverheadInKeyBlocks = 0.7;

// The keys and values of the heads that are worked on together. They must stay in L2 while q and out stream
// by.
constexpr int64_t kSectionBytes = 12 << 20;

// Sections of heads one after the other, and in each the longest tiles first.
std::vector<WorkItem> items_in_order(const Sizes& sizes, const Tiling& tiling) {
  const int64_t kv_head_bytes = 2 * size_of(sizes.dtype) * sizes.kv_seq * sizes.head_dim;
  const int64_t kv_heads = int64_t{sizes.batch} * sizes.kv_heads;
  const int64_t sections = ceil_div(kv_heads, std::max(kSectionBytes / kv_head_bytes, int64_t{1}));
  const auto first_head = [&](int64_t section) {
    return kv_heads * section / sections * (sizes.heads / sizes.kv_heads);
  };
  std::vector<WorkItem> items;
  for (int64_t section = 0; section < sections; ++section) {
    for (int tile = ceil_div(sizes.seq, tiling.queries) - 1; tile >= 0; --tile) {
      for (int64_t head = first_head(section); head < first_head(section + 1); ++head) {
        items.push_back({static_cast<int>(head / sizes.heads), static_cast<int>(head % sizes.heads),
                         tile * tiling.queries, WorkItem::kNone});
      }
    }
  }
  return items;
}

}  // namespace

Tiling choose_tiling(const Sizes& sizes) {
  if (sizes.head_dim <= kNarrowHeads.head_dim) return kNarrowHeads;
  // A long block is worth a little padding, since it spreads each step's fixed costs over more keys.
  constexpr double kMaxPadding = 1.04;
  const bool pads_little = round_up(sizes.kv_seq, kLongKeyBlocks.keys) <=
                           kMaxPadding * round_up(sizes.kv_seq, kShortKeyBlocks.keys);
  return !sizes.causal && pads_little ? kLongKeyBlocks : kShortKeyBlocks;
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
