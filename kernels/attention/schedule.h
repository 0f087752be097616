// How the tuned attention cuts a shape into tiles, and shares them between its persistent blocks.
#pragma once

#include <vector>

#include "attention/attention.h"

namespace kb::attention {

constexpr int kMaxTunedHeadDim = 128;

constexpr int kBlockKeys = 128;

struct Tiling {
  int queries;
  int head_dim;  // a narrower head is padded with zeros
  // Of a sequence's first tile. Under a causal mask, a partial tile wastes least there.
  int first_queries = queries;

  KB_HD int queries_from(int first_query) const { return first_query == 0 ? first_queries : queries; }
};

Tiling choose_tiling(const Sizes& sizes, int multiprocessors);

// The key blocks of a tile of queries. There is at least one, even if the mask leaves nothing of it.
struct KeyBlocks {
  int first_key;
  int count;
};

KB_HD inline KeyBlocks key_blocks_of(const Sizes& sizes, const Tiling& tiling, int first_query) {
  const KeyRange keys = sizes.keys_of(first_query, tiling.queries_from(first_query));
  return {keys.begin, std::max(ceil_div(keys.count(), kBlockKeys), 1)};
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
Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, const Tiling& tiling, const WorkItem* items,
                  int blocks, Stream stream);

}  // namespace kb::attention
