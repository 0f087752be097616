// How the persistent product is tiled. Tilings that split K alike add in the same order, and give the same
// bits.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "common/hopper.h"
#include "common/tile_map.h"
#include "common/tiling.h"
#include "gemm/gemm.h"

namespace kb::gemm {

constexpr int kConsumerWarps = hopper::kWarpgroupThreads / kWarp;  // of a warpgroup
constexpr int kStoreRows = 16;                                     // what one warp stores at a time
constexpr int kStoreBytes = kStoreRows * kTileRowBytes;

constexpr int kChunkColumns = kTileRowBytes / 2;  // and across

// A tile is cut into strips of 64 rows. Either the warpgroups share its strips, or two warpgroups take whole
// tiles in turns (ping-pong), so that one multiplies while the other stores.
struct Tile {
  int rows = 128;
  int columns = 256;
  bool ping_pong = false;

  bool operator==(const Tile&) const = default;
  constexpr int strips() const { return rows / hopper::kWarpgroupRows; }
  constexpr int chunks() const { return (columns + kChunkColumns - 1) / kChunkColumns; }
  constexpr int warpgroups() const { return ping_pong || strips() == 4 ? 2 : strips(); }
  constexpr int own_strips() const { return ping_pong ? strips() : strips() / warpgroups(); }
  // A product that promotes moves each slice's sums out of the tensor cores, from one more strip of them.
  constexpr int sums_per_thread(bool promotes) const {
    return (own_strips() + (promotes ? 1 : 0)) * columns / 2;
  }
  constexpr bool needs_producers_registers(bool promotes) const {
    return ping_pong || (warpgroups() == 2 && sums_per_thread(promotes) > 128);
  }
  // Registers change hands only between whole warpgroups.
  constexpr int threads(bool promotes) const {
    return warpgroups() * hopper::kWarpgroupThreads +
           (needs_producers_registers(promotes) ? hopper::kWarpgroupThreads : kWarp);
  }
  // For each warp. A stage is worth more than a second buffer, and only the widest tile has room for both.
  constexpr int store_buffers() const { return columns == 256 ? 2 : 1; }
  constexpr int store_bytes() const { return warpgroups() * kConsumerWarps * store_buffers() * kStoreBytes; }
  constexpr bool is_built_for(bool promotes) const {
    if (!promotes) return strips() < 4;
    return !ping_pong && warpgroups() < 3 && sums_per_thread(promotes) <= 192;
  }
};

// Each tile is a kernel to compile. The first few serve large products. The many widths of the rest let a
// product of one or two waves fill the SMs.
constexpr size_t kMainTiles = 8;
inline constexpr std::array<Tile, 20> kTiles{
    {{128, 256},       {192, 128}, {128, 128}, {64, 128},  {64, 64},   {128, 192, true}, {192, 128, true},
     {128, 128, true}, {256, 128}, {128, 224}, {128, 192}, {128, 160}, {128, 112},       {128, 96},
     {128, 64},        {64, 224},  {64, 192},  {64, 96},   {64, 48},   {64, 32}}};

// What the two blocks of a pair load half each of, for both.
enum class Multicast { none, a, b };

struct TilePlan {
  Tile tile;
  Multicast multicast = Multicast::none;
  int splits = 1;  // blocks that share a tile's K. They take no second tile, and multicast nothing
  int rows = 128;  // of a that are loaded: fewer than the tile's when m is
  int stages = 4;
  int blocks = 1;
  int batch = 1;
  int patch_tiles = 16;  // how far down a column of tiles the blocks go before the next
  bool last_columns_first = false;

  constexpr int sharing_a() const { return multicast == Multicast::a ? 2 : 1; }
  constexpr int sharing_b() const { return multicast == Multicast::b ? 2 : 1; }
  constexpr int sharing() const { return multicast == Multicast::none ? 1 : 2; }
  constexpr int cluster() const { return sharing() * splits; }
  constexpr int stage_bytes() const { return (rows + tile.columns) * kTileRowBytes; }
  constexpr int barrier_offset() const { return stages * stage_bytes() + tile.store_bytes(); }
  int shared_bytes() const { return barrier_offset() + 2 * stages * 8; }
  std::string text() const {
    constexpr std::array kMulticasts{"", ", multicast a", ", multicast b"};
    return concat(tile.rows, 'x', tile.columns, tile.ping_pong ? " ping-pong" : "",
                  kMulticasts[static_cast<int>(multicast)], splits > 1 ? concat(", K in ", splits) : "", ", ",
                  stages, " stages");
  }
};

// Every way to run a product on these tiles, with K in up to `most_splits` parts.
std::vector<TilePlan> list_tilings(const Sizes& sizes, int multiprocessors, std::span<const Tile> tiles,
                                   int most_splits);

// The tilings worth timing, likeliest first. A model, and no clock, says how all of them split K, so that a
// shape gives the same bits on every run.
std::vector<TilePlan> rank_tilings(const Sizes& sizes, int multiprocessors);
// The same of the main tiles, with K whole.
std::vector<TilePlan> rank_main_tilings(const Sizes& sizes, int multiprocessors);

}  // namespace kb::gemm
