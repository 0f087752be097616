// Which tiles a block of the persistent product takes, and in what order.
#pragma once

#include <algorithm>

#include "gemm/tiles.h"

namespace kb::gemm {

struct Slices {
  int first;
  int count;
};

// Tiles that run together form a compact patch, so they find their operands in L2. Both blocks of a pair take
// the same number of tiles, even where one lies past the edge.
class TileWalk {
 public:
  constexpr TileWalk(int m, int n, const TilePlan& plan, unsigned block)
      : plan_(&plan),
        rows_((m - 1) / (plan.tile.rows * plan.sharing_b()) + 1),
        columns_((n - 1) / (plan.tile.columns * plan.sharing_a()) + 1),
        clusters_(plan.blocks / plan.cluster()),
        index_(block / plan.cluster()),
        rank_(static_cast<int>(block % plan.cluster())) {}

  constexpr int rank() const { return rank_; }
  constexpr bool is_first() const { return index_ < clusters_; }
  constexpr bool done() const { return index_ >= rows_ * columns_ * plan_->batch; }
  constexpr void advance() { index_ += clusters_; }

  constexpr Corner corner() const {
    const unsigned patch_rows = plan_->patch_tiles / plan_->sharing_b();
    const unsigned matrix = plan_->batch == 1 ? 0 : index_ / (rows_ * columns_);
    const unsigned index = index_ - matrix * rows_ * columns_;
    const unsigned first_row = index / (patch_rows * columns_) * patch_rows;
    const unsigned rows = std::min(patch_rows, rows_ - first_row);
    const unsigned within = index - first_row * columns_;
    const unsigned column = plan_->last_columns_first ? columns_ - 1 - within / rows : within / rows;
    const unsigned row = first_row + within % rows;
    return {static_cast<int>((plan_->multicast == Multicast::b ? 2 * row + rank_ : row) * plan_->tile.rows),
            static_cast<int>((plan_->multicast == Multicast::a ? 2 * column + rank_ : column) *
                             plan_->tile.columns),
            static_cast<int>(matrix)};
  }

  // This block's part of a tile's K.
  constexpr Slices own_slices(int all) const {
    if (plan_->splits == 1) return {0, all};
    const int first = rank_ * all / plan_->splits;
    return {first, (rank_ + 1) * all / plan_->splits - first};
  }

 private:
  const TilePlan* plan_;
  unsigned rows_;
  unsigned columns_;
  unsigned clusters_;
  unsigned index_;
  int rank_;
};

}  // namespace kb::gemm
