// Which tiles a block of the persistent GEMM takes, and in what order.
#pragma once

#include <algorithm>

#include "common/divisor.h"
#include "gemm/tiles.h"

namespace kb::gemm {

struct KBlocks {
  int first;
  int count;
};

// A GEMM's tiles, counted on the host. The tiles of a cluster that multicasts are one cell. Cells that
// run together form a compact raster group, so they find their operands in L2.
struct TileGrid {
  TileGrid(int m, int n, int batch, const TilePlan& plan)
      : rows(ceil_div(m, plan.cta_tile.rows * plan.multicast_b)),
        columns(ceil_div(n, plan.columns * plan.multicast_a)),
        cells(rows * columns * batch),
        clusters(plan.blocks / plan.cluster()),
        cluster(plan.cluster()),
        matrix(rows * columns),
        raster_group_rows(std::min<unsigned>(plan.raster_group_tiles / plan.multicast_b, rows)),
        last_raster_group_rows(raster_group_rows.remainder(rows - 1) + 1),
        raster_group(raster_group_rows.value() * columns),
        cluster_row(plan.cluster_splits > 1 ? plan.cluster_splits : plan.multicast_a) {}

  unsigned rows;
  unsigned columns;
  unsigned cells;
  unsigned clusters;
  Divisor cluster;
  Divisor matrix;
  Divisor raster_group_rows;
  Divisor last_raster_group_rows;
  Divisor raster_group;
  Divisor cluster_row;  // blocks in one row of a cell
};

// All blocks of a cluster take the same number of tiles, even where one lies past the edge.
class TileWalk {
 public:
  constexpr TileWalk(const TileGrid& grid, const TilePlan& plan, unsigned block)
      : grid_(&grid),
        plan_(&plan),
        cell_(grid.cluster.quotient(block)),
        rank_(static_cast<int>(grid.cluster.remainder(block))) {}

  constexpr int rank() const { return rank_; }
  constexpr bool is_first() const { return cell_ < grid_->clusters; }
  constexpr bool done() const { return cell_ >= grid_->cells; }
  constexpr void advance() { cell_ += grid_->clusters; }

  // A cluster's blocks lie row by row in its cell.
  constexpr int row_in_cell() const { return static_cast<int>(grid_->cluster_row.quotient(rank_)); }
  constexpr int column_in_cell() const { return rank_ & (plan_->multicast_a - 1); }

  constexpr Corner corner(Corner position) const {
    return {position.row * plan_->cta_tile.rows, position.column * plan_->columns, position.matrix};
  }

  // In tiles.
  constexpr Corner position() const {
    const TileGrid& grid = *grid_;
    const unsigned in_matrix = grid.matrix.remainder(cell_);
    const unsigned in_raster_group = grid.raster_group.remainder(in_matrix);
    const unsigned first_row = grid.raster_group.quotient(in_matrix) * grid.raster_group_rows.value();
    const Divisor rows = first_row + grid.raster_group_rows.value() < grid.rows ? grid.raster_group_rows
                                                                                : grid.last_raster_group_rows;
    const unsigned along = rows.quotient(in_raster_group);
    const unsigned column = plan_->last_columns_first ? grid.columns - 1 - along : along;
    const unsigned row = first_row + rows.remainder(in_raster_group);
    return {static_cast<int>(row) * plan_->multicast_b + row_in_cell(),
            static_cast<int>(column) * plan_->multicast_a + column_in_cell(),
            static_cast<int>(grid.matrix.quotient(cell_))};
  }

  // This block's part of a tile's K, which is `all` k-blocks in runs of `at_once`.
  constexpr KBlocks own_k_blocks(int all, int at_once) const {
    const auto start = [&](int rank) {
      return std::min(static_cast<int>(grid_->cluster.quotient(rank * ceil_div(all, at_once))) * at_once,
                      all);
    };
    return plan_->cluster_splits == 1 ? KBlocks{0, all}
                                      : KBlocks{start(rank_), start(rank_ + 1) - start(rank_)};
  }

 private:
  const TileGrid* grid_;
  const TilePlan* plan_;
  unsigned cell_;
  int rank_;
};

}  // namespace kb::gemm
