// How the persistent product is tiled. Every tiling adds in the same order, so all give the same bits.
#pragma once

#include <array>
#include <vector>

#include "common/hopper.h"
#include "cuda/tensor_map.h"
#include "gemm/gemm.h"

namespace kbench::gemm {

constexpr int kStoreRows = 16;  // what one warp stores at a time
constexpr int kStoreBytes = kStoreRows * kTileRowBytes;
constexpr int kStoreBuffers = 2;  // for each warp

struct Tile {
  int warpgroups;
  int columns;

  bool operator==(const Tile&) const = default;
  // FP8 keeps a second set of sums, and has the registers only for smaller tiles.
  constexpr bool is_built_for(size_t element_bytes) const {
    return element_bytes > 1 || warpgroups * columns <= 256;
  }
};

inline constexpr std::array<Tile, 6> kTiles{{{2, 256}, {2, 192}, {3, 128}, {2, 128}, {1, 128}, {1, 64}}};

struct TilePlan {
  int warpgroups = 2;  // each takes 64 rows
  int columns = 256;
  int cluster = 1;  // row tiles that share one load of b
  int rows = 128;   // of a that are loaded: fewer than the warpgroups' when m is
  int stages = 4;
  int blocks = 1;

  KB_HD int stage_bytes() const { return (rows + columns) * kTileRowBytes; }
  KB_HD int barrier_offset() const {
    return stages * stage_bytes() + warpgroups * 4 * kStoreBuffers * kStoreBytes;
  }
  int shared_bytes() const { return barrier_offset() + 2 * stages * 8; }
  std::string text() const {
    return concat(warpgroups * hopper::kWarpgroupRows, 'x', columns, ", cluster ", cluster, ", ", stages,
                  " stages");
  }
};

// The tilings worth timing, likeliest first.
std::vector<TilePlan> rank_tilings(const Sizes& sizes, int multiprocessors);

}  // namespace kbench::gemm
