// How the tuned attention cuts a shape into tiles, and shares them between its persistent blocks.
#pragma once

#include <vector>

#include "attention/attention.h"

namespace kb::attention {

constexpr int kMaxTunedHeadDim = 128;

struct Tiling {
  int queries;
  int keys;
  int head_dim;  // a narrower head is padded with zeros

  bool operator==(const Tiling&) const = default;
};

// A narrow head leaves registers for a third warpgroup. Longer key blocks waste more on a mask's diagonal.
constexpr Tiling kNarrowHeads{192, 128, 64};
constexpr Tiling kShortKeyBlocks{128, 128, 128};
constexpr Tiling kLongKeyBlocks{128, 176, 128};

Tiling choose_tiling(const Sizes& sizes);

// The key blocks of a tile of queries. There is at least one, even if the mask leaves nothing of it.
struct KeyBlocks {
  int first_key;
  int count;
};

KB_HD inline KeyBlocks key_blocks_of(const Sizes& sizes, const Tiling& tiling, int first_query) {
  const KeyRange keys = sizes.keys_of(first_query, tiling.queries);
  return {keys.begin, std::max(ceil_div(keys.count(), tiling.keys), 1)};
}

// A tile of queries in one head. Block b starts on item b.
struct alignas(16) WorkItem {
  static constexpr int kNone = -1;

  int sequence;
  int head;
  int first_query;
  int next;  // the item that the same block does next
};

int64_t count_items(const Sizes& sizes, const Tiling& tiling);

// In key blocks.
double cost_of(const Sizes& sizes, const Tiling& tiling, const WorkItem& item);

// Gives each item to the block that will be free first. That depends on the shape alone, so it is done here,
// and the kernel needs no counter.
std::vector<WorkItem> schedule(const Sizes& sizes, const Tiling& tiling, int blocks);

// `items` is a copy of the schedule on the device.
Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, const WorkItem* items, int blocks,
                  Stream stream);

}  // namespace kb::attention
