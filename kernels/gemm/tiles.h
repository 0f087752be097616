// How the persistent product is tiled. Every tiling adds in the same order, so all give the same bits.
#pragma once

#include <array>
#include <vector>

#include <array>
#include <vector>

#include "common/hopper.h"
#include "common/tile_map.h"
#include "common/tiling.h"
#include "gemm/gemm.h"

namespace kb::gemm {

constexpr int kConsumerWarps = hopper::kWarpgroupThreads / kWarp;  // of a warpgroup
constexpr int kStoreRows = 16;                                     // what one warp stores at a time
constexpr int kStoreBytes = kStoreRows * kTileRowBytes;

// A tile is cut into strips of 64 rows. Either each warpgroup takes one strip, or two warpgroups take whole
// tiles in turns (ping-pong), so that one multiplies while the other stores.
struct Tile {
  int rows = 128;
  int columns = 256;
  bool ping_pong = false;

  bool operator==(const Tile&) const = default;
  constexpr int strips() const { return rows / hopper::kWarpgroupRows; }
  constexpr int warpgroups() const { return ping_pong ? 2 : strips(); }
  constexpr int own_strips() const { return ping_pong ? strips() : 1; }
  // Taking turns needs the producer's registers, which change hands only between whole warpgroups.
  constexpr int threads() const {
    return warpgroups() * hopper::kWarpgroupThreads + (ping_pong ? hopper::kWarpgroupThreads : kWarp);
  }
  // For each warp. A stage is worth more than a second buffer, and only the widest tile has room for both.
  constexpr int store_buffers() const { return columns == 256 ? 2 : 1; }
  constexpr int store_bytes() const { return warpgroups() * kConsumerWarps * store_buffers() * kStoreBytes; }
  // FP8 keeps a second set of sums, and has the registers only for smaller tiles.
  constexpr bool is_built_for(size_t element_bytes) const {
    return element_bytes > 1 || (!ping_pong && strips() * columns <= 256);
  }
};

inline constexpr std::array<Tile, 8> kTiles{{{128, 256},
                                             {192, 128},
                                             {128, 128},
                                             {64, 128},
                                             {64, 64},
                                             {128, 192, true},
                                             {192, 128, true},
                                             {128, 128, true}}};

struct TilePlan {
  Tile tile;
  int cluster = 1;  // tiles side by side that share one load of a: 1 or 2
  int rows = 128;   // of a that are loaded: fewer than the tile's when m is
  int stages = 4;
  int blocks = 1;
  int patch_tiles = 16;  // how far down a column of tiles the blocks go before the next
  bool last_columns_first = false;

  constexpr int stage_bytes() const { return (rows + tile.columns) * kTileRowBytes; }
  constexpr int barrier_offset() const { return stages * stage_bytes() + tile.store_bytes(); }
  int shared_bytes() const { return barrier_offset() + 2 * stages * 8; }
  std::string text() const {
    return concat(tile.rows, 'x', tile.columns, tile.ping_pong ? " ping-pong" : "", ", cluster ", cluster,
                  ", ", stages, " stages");
  }
};

// The tilings worth timing, likeliest first.
std::vector<TilePlan> rank_tilings(const Sizes& sizes, int multiprocessors);

size_t tuned_workspace_bytes(const Sizes& sizes);
// Builds the tensor maps.
Launch bind_tuned(const Sizes& sizes, const Tensors& tensors, void* workspace, const TilePlan& plan,
                  Stream stream);

}  // namespace kb::gemm
