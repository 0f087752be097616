// The persistent GEMM's schedulers: which tiles a block takes, and in what order.
#pragma once

#include <algorithm>

#include "common/divisor.h"
#include "gemm/tiles.h"

namespace kb::gemm {

struct KBlocks {
  int first;
  int count;
};

struct Tile {
  Corner corner;
  int column_index;  // in tiles
  int end_row;       // of its matrix or its group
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
        cluster_row(plan.cluster_splits > 1 ? plan.cluster_splits : plan.multicast_a),
        end_row(m) {}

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
  int end_row;
};

// What the schedulers share: a block steps through the cells with its cluster. All blocks of a cluster take
// the same number of tiles, even where one lies past the edge.
class CellWalk {
 public:
  constexpr CellWalk(const TileGrid& grid, const TilePlan& plan, unsigned block)
      : grid_(&grid),
        plan_(&plan),
        cell_(grid.cluster.quotient(block)),
        rank_(static_cast<int>(grid.cluster.remainder(block))) {}

  constexpr int rank() const { return rank_; }
  constexpr bool is_first() const { return cell_ < grid_->clusters; }
  constexpr void advance() { cell_ += grid_->clusters; }

  // A cluster's blocks lie row by row in its cell.
  constexpr int row_in_cell() const { return static_cast<int>(grid_->cluster_row.quotient(rank_)); }
  constexpr int column_in_cell() const { return rank_ & (plan_->multicast_a - 1); }

  // This block's part of a tile's K, which is `all` k-blocks in runs of `at_once`.
  constexpr KBlocks own_k_blocks(int all, int at_once) const {
    const auto start = [&](int rank) {
      return std::min(static_cast<int>(grid_->cluster.quotient(rank * ceil_div(all, at_once))) * at_once,
                      all);
    };
    return plan_->cluster_splits == 1 ? KBlocks{0, all}
                                      : KBlocks{start(rank_), start(rank_ + 1) - start(rank_)};
  }

 protected:
  const TileGrid* grid_;
  const TilePlan* plan_;
  unsigned cell_;
  int rank_;
};

// Matrix after matrix, in raster groups.
class TileWalk : public CellWalk {
 public:
  using CellWalk::CellWalk;

  constexpr bool done() const { return cell_ >= grid_->cells; }

  constexpr Tile tile() const {
    const Corner at = position();
    return {
        {at.row * plan_->cta_tile.rows, at.column * plan_->columns, at.matrix}, at.column, grid_->end_row};
  }

 private:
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
};

// Each has a last entry for the end. A block makes it in its shared memory, from the offsets.
struct GroupTable {
  int* first_rows;
  int* first_tile_rows;  // rows of tiles in all the groups before
  int groups;
};

// Group after group, so that each b is read from memory once. A tile's matrix is its group.
class GroupWalk : public CellWalk {
 public:
  constexpr GroupWalk(const TileGrid& grid, const TilePlan& plan, unsigned block, const GroupTable& table)
      : CellWalk(grid, plan, block), table_(table) {}

  constexpr bool done() const { return cell_ >= first_cell(table_.groups); }

  constexpr Tile tile() const {
    int group = 0;
    for (int after = table_.groups; after - group > 1;) {
      const int middle = (group + after) / 2;
      (first_cell(middle) <= cell_ ? group : after) = middle;
    }
    const unsigned in_group = cell_ - first_cell(group);
    const unsigned first_row = grid_->raster_group.quotient(in_group) * grid_->raster_group_rows.value();
    const unsigned rows =
        std::min<unsigned>(table_.first_tile_rows[group + 1] - table_.first_tile_rows[group] - first_row,
                           grid_->raster_group_rows.value());
    const unsigned in_raster_group = grid_->raster_group.remainder(in_group);
    const auto row = static_cast<int>(first_row + in_raster_group % rows);
    const int column = static_cast<int>(in_raster_group / rows) * plan_->multicast_a + column_in_cell();
    return {{table_.first_rows[group] + row * plan_->cta_tile.rows, column * plan_->columns, group},
            column,
            table_.first_rows[group + 1]};
  }

 private:
  constexpr unsigned first_cell(int group) const { return table_.first_tile_rows[group] * grid_->columns; }

  GroupTable table_;
};

}  // namespace kb::gemm
