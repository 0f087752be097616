// Which tiles a block of the persistent product takes, and in what order.
#pragma once

#include <algorithm>

#include "common/divisor.h"
#include "gemm/tiles.h"

namespace kb::gemm {

struct Slices {
  int first;
  int count;
};

// A product's tiles, counted on the host. The tiles of a cluster that multicasts are one cell. Cells that
// run together form a compact patch, so they find their operands in L2.
struct TileGrid {
  TileGrid(int m, int n, int batch, const TilePlan& plan)
      : rows(ceil_div(m, plan.frame.rows * plan.sharing_b)),
        columns(ceil_div(n, plan.columns * plan.sharing_a)),
        cells(rows * columns * batch),
        clusters(plan.blocks / plan.cluster()),
        cluster(plan.cluster()),
        matrix(rows * columns),
        patch_rows(std::min<unsigned>(plan.patch_tiles / plan.sharing_b, rows)),
        last_patch_rows(patch_rows.remainder(rows - 1) + 1),
        patch(patch_rows.value() * columns),
        cluster_row(plan.splits > 1 ? plan.splits : plan.sharing_a) {}

  unsigned rows;
  unsigned columns;
  unsigned cells;
  unsigned clusters;
  Divisor cluster;
  Divisor matrix;
  Divisor patch_rows;
  Divisor last_patch_rows;
  Divisor patch;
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
  constexpr int column_in_cell() const { return rank_ & (plan_->sharing_a - 1); }

  constexpr Corner corner(Corner position) const {
    return {position.row * plan_->frame.rows, position.column * plan_->columns, position.matrix};
  }

  // In tiles.
  constexpr Corner position() const {
    const TileGrid& grid = *grid_;
    const unsigned in_matrix = grid.matrix.remainder(cell_);
    const unsigned in_patch = grid.patch.remainder(in_matrix);
    const unsigned first_row = grid.patch.quotient(in_matrix) * grid.patch_rows.value();
    const Divisor rows =
        first_row + grid.patch_rows.value() < grid.rows ? grid.patch_rows : grid.last_patch_rows;
    const unsigned along = rows.quotient(in_patch);
    const unsigned column = plan_->last_columns_first ? grid.columns - 1 - along : along;
    const unsigned row = first_row + rows.remainder(in_patch);
    return {static_cast<int>(row) * plan_->sharing_b + row_in_cell(),
            static_cast<int>(column) * plan_->sharing_a + column_in_cell(),
            static_cast<int>(grid.matrix.quotient(cell_))};
  }

  // This block's part of a tile's K, which is `all` slices in runs of `at_once`.
  constexpr Slices own_slices(int all, int at_once) const {
    const auto start = [&](int rank) {
      return std::min(static_cast<int>(grid_->cluster.quotient(rank * ceil_div(all, at_once))) * at_once,
                      all);
    };
    return plan_->splits == 1 ? Slices{0, all} : Slices{start(rank_), start(rank_ + 1) - start(rank_)};
  }

 private:
  const TileGrid* grid_;
  const TilePlan* plan_;
  unsigned cell_;
  int rank_;
};

}  // namespace kb::gemm
