// Which tiles a block of the persistent product takes, and in what order.
#pragma once

#include <algorithm>

#include "gemm/tiles.h"

namespace kb::gemm {

struct Corner {
  int row;
  int column;
};

// Tiles that run together form a compact patch, so they find their operands in L2. Both blocks of a pair take
// the same number of tiles, even where one lies past the edge.
class TileWalk {
 public:
  constexpr TileWalk(int m, int n, const TilePlan& plan, unsigned block)
      : plan_(&plan),
        rows_((m - 1) / plan.tile.rows + 1),
        columns_((n - 1) / (plan.tile.columns * plan.cluster) + 1),
        clusters_(plan.blocks / plan.cluster),
        index_(block / plan.cluster),
        rank_(static_cast<int>(block % plan.cluster)) {}

  constexpr int rank() const { return rank_; }
  constexpr bool is_first() const { return index_ < clusters_; }
  constexpr bool done() const { return index_ >= rows_ * columns_; }
  constexpr void advance() { index_ += clusters_; }

  constexpr Corner corner() const {
    const unsigned patch_rows = plan_->patch_tiles;
    const unsigned first_row = index_ / (patch_rows * columns_) * patch_rows;
    const unsigned rows = std::min(patch_rows, rows_ - first_row);
    const unsigned within = index_ - first_row * columns_;
    const unsigned column = plan_->last_columns_first ? columns_ - 1 - within / rows : within / rows;
    return {static_cast<int>((first_row + within % rows) * plan_->tile.rows),
            static_cast<int>((column * plan_->cluster + rank_) * plan_->tile.columns)};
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
