// Which tiles a block of the persistent product takes, and in what order.
#pragma once

#include <algorithm>

#include "gemm/tiles.h"

namespace kbench::gemm {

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
        bands_((m - 1) / (plan.tile.rows * plan.cluster.tall) + 1),
        columns_((n - 1) / (plan.tile.columns * plan.cluster.wide) + 1),
        clusters_(plan.blocks / plan.cluster.size()),
        index_(block / plan.cluster.size()),
        rank_(static_cast<int>(block % plan.cluster.size())) {}

  constexpr int rank() const { return rank_; }
  constexpr bool is_first() const { return index_ < clusters_; }
  constexpr bool done() const { return index_ >= bands_ * columns_; }
  constexpr void advance() { index_ += clusters_; }

  constexpr Corner corner() const {
    const auto [tall, wide] = plan_->cluster;
    const unsigned patch_bands = plan_->patch_tiles / tall;
    const unsigned first_band = index_ / (patch_bands * columns_) * patch_bands;
    const unsigned bands = std::min(patch_bands, bands_ - first_band);
    const unsigned within = index_ - first_band * columns_;
    const unsigned band = first_band + within % bands;
    const unsigned column = plan_->last_columns_first ? columns_ - 1 - within / bands : within / bands;
    return {static_cast<int>((band * tall + (tall > 1 ? rank_ : 0)) * plan_->tile.rows),
            static_cast<int>((column * wide + (wide > 1 ? rank_ : 0)) * plan_->tile.columns)};
  }

 private:
  const TilePlan* plan_;
  unsigned bands_;
  unsigned columns_;
  unsigned clusters_;
  unsigned index_;
  int rank_;
};

}  // namespace kbench::gemm
