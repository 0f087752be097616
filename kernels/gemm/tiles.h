// How the persistent product is tiled. Tilings that divide K alike add in the same order, and give the same
// bits.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "common/hopper.h"
#include "common/tile_map.h"
#include "common/tiling.h"
#include "gemm/gemm.h"

namespace kb::gemm {

constexpr int kConsumerWarps = hopper::kWarpgroupThreads / kWarp;  // of a warpgroup
constexpr int kProducerWarps = 2;                                  // one for each operand
constexpr int kMostStages = 16;
constexpr int kBarriers = 3 * kMostStages;  // filled, drained, and enough for the inboxes

// A chunk is what one warp finishes at a time.
constexpr int kChunkRows = 16;
constexpr int kChunkColumns = kTileRowBytes / 2;
constexpr int kStoreBytes = kChunkRows * kTileRowBytes;

constexpr int kSumsOfAWord = 4;

// A slice is kTileRowBytes of K. A product that promotes moves its sums out of the tensor cores this often.
constexpr int kPromotedSlices = 2;

// What the kernels of one kind of product are built to do.
struct Repertoire {
  bool promotes = false;
  int column_step = kChunkColumns;  // between the widths of its tiles
  bool splits = false;
  bool swaps = false;
  bool takes_turns = true;
  bool cuts_in_parts = false;   // only gemm's own launcher can
  bool has_few_widths = false;  // since each width is a kernel of its own
  int unswapped_step = 8;       // TMA stores rows in whole 16-byte words

  constexpr int step_for(bool is_swapped) const {
    return is_swapped ? column_step : std::max(column_step, unswapped_step);
  }
  constexpr int slices_at_once() const { return promotes ? kPromotedSlices : 1; }
};

// Only the kinds that users run most are worth a main loop for every width.
constexpr Repertoire repertoire_for(DType operand, DType result, bool is_transposed) {
  if (operand == DType::i8) return {.column_step = 16};
  if (is_transposed) return {.splits = true};
  // The tensor cores keep FP8 sums in less than fp32, and truncate others by more than an fp32 result allows.
  const bool promotes = operand == DType::e4m3 || (operand == DType::bf16 && result == DType::f32);
  const bool is_narrow = size_of(result) <= 2;
  return {.promotes = promotes,
          .column_step = is_narrow ? 8 : 16,
          .splits = true,
          .swaps = is_narrow,
          .unswapped_step = size_of(result) == 1 ? 16 : 8};
}

constexpr Repertoire with_few_widths(Repertoire repertoire) {
  repertoire.has_few_widths = true;
  return repertoire;
}

// Of the kernels that multiply the parts of K, for results narrower than their sums.
constexpr Repertoire repertoire_for_parts(DType operand) {
  return {.promotes = operand == DType::e4m3, .takes_turns = false};
}

// A tile is cut into strips of 64 rows. Either the warpgroups share its strips, or two warpgroups take whole
// tiles in turns (ping-pong), so that one multiplies while the other stores. There is a kernel for each
// frame, which takes tiles of any width that its registers hold.
struct Frame {
  int rows = 128;
  bool ping_pong = false;

  bool operator==(const Frame&) const = default;
  constexpr int strips() const { return rows / hopper::kWarpgroupRows; }
  constexpr int warpgroups() const { return ping_pong || strips() == 4 ? 2 : strips(); }
  constexpr int own_strips() const { return ping_pong ? strips() : strips() / warpgroups(); }
  constexpr int consumer_warps() const { return warpgroups() * kConsumerWarps; }
  constexpr bool is_built_for(const Repertoire& repertoire) const {
    return !ping_pong || (repertoire.takes_turns && !repertoire.promotes);
  }

  // One that promotes needs two warpgroups at a time, to keep the tensor cores busy.
  constexpr bool can_stagger(const Repertoire& repertoire) const {
    return !ping_pong && warpgroups() > 1 && !repertoire.promotes;
  }

  // A product that promotes holds one more strip of sums. At 256 rows, any wider leaves too few stages.
  constexpr int most_columns(const Repertoire& repertoire) const {
    if (repertoire.has_few_widths && rows == 64) return 128;
    const int sums = warpgroups() == 3 ? (repertoire.promotes ? 128 : 96) : 192;
    const int columns =
        std::min(2 * sums / (own_strips() + (repertoire.promotes ? 1 : 0)), rows == 256 ? 160 : 256);
    return columns - columns % repertoire.column_step;
  }
  constexpr int least_columns(const Repertoire& repertoire) const {
    if (repertoire.has_few_widths && rows == 256) return 104;
    return ping_pong || repertoire.has_few_widths ? kChunkColumns : repertoire.column_step;
  }
  // Of the widths that it is built for. The tallest tiles take the largest GEMMs, which gain most from an
  // exact fit.
  constexpr int column_step(const Repertoire& repertoire) const {
    return repertoire.has_few_widths && rows < 256 ? 16 : repertoire.column_step;
  }
  constexpr bool has_width(const Repertoire& repertoire, int columns) const {
    return columns >= least_columns(repertoire) && columns <= most_columns(repertoire) &&
           columns % column_step(repertoire) == 0;
  }

  constexpr bool needs_producers_registers(const Repertoire& repertoire) const {
    return warpgroups() == 3 || own_strips() > 1 || (warpgroups() == 2 && repertoire.promotes);
  }
  // Registers change hands only between whole warpgroups.
  constexpr int threads(const Repertoire& repertoire) const {
    return consumer_warps() * kWarp +
           (needs_producers_registers(repertoire) ? hopper::kWarpgroupThreads : kProducerWarps * kWarp);
  }
};

inline constexpr std::array<Frame, 7> kFrames{
    {{128}, {192}, {256}, {64}, {64, true}, {128, true}, {192, true}}};

// With swapped operands, the kernel's a is the caller's b, and it stores its tiles transposed. So the
// caller's M gets the fine steps of a tile's width.
struct TilePlan {
  Frame frame;
  int columns = 256;
  bool swaps = false;
  // Blocks of a cluster that need the same tiles of an operand, and take turns to multicast them: 1, 2 or 4.
  int sharing_a = 1;
  int sharing_b = 1;
  int splits = 1;  // blocks that share a tile's K. They take no second tile, and multicast nothing
  int parts = 1;   // of K, multiplied like a batch into the workspace, and added by a second kernel
  int rows = 128;  // of a that are loaded: fewer than the frame's when a has fewer
  int stages = 4;
  int store_buffers = 1;  // of each warp: 1, 2 or 4
  bool inbox_reuses_stages = false;
  int blocks = 1;
  int patch_tiles = 8;  // how far down a column of tiles the blocks go before the next
  bool last_columns_first = false;
  int staggered_slices = 0;        // the last of a tile, which the warpgroups multiply one after the other
  bool fetches_two_slices = true;  // into L2 at a time, which suits memory and can hold up a busy L2
  int prefetched_slices = 0;       // asked of L2 as the kernel starts: none, or a power of two

  bool operator==(const TilePlan&) const = default;
  constexpr bool divides_k_like(const TilePlan& other) const {
    return splits == other.splits && parts == other.parts;
  }
  constexpr int chunks() const { return ceil_div(columns, kChunkColumns); }  // of a strip of one warp
  constexpr int sharing() const { return sharing_a * sharing_b; }
  constexpr int cluster() const { return sharing() * splits; }

  // Shared memory holds the stages, the buffers of the stores, the inbox for split sums, and the barriers.
  constexpr int stage_bytes() const { return (rows + columns) * kTileRowBytes; }
  constexpr int store_offset() const { return stages * stage_bytes(); }
  constexpr int store_end() const {
    return store_offset() + frame.consumer_warps() * store_buffers * kStoreBytes;
  }
  constexpr int inbox_slot_bytes() const {
    return kChunkRows * (columns > kChunkColumns / 2 ? kChunkColumns : kChunkColumns / 2) * 4;
  }
  constexpr int inbox_bytes() const {
    return splits == 1 ? 0 : round_up(frame.rows / kChunkRows * chunks(), splits) * inbox_slot_bytes();
  }
  constexpr int inbox_offset() const { return inbox_reuses_stages ? 0 : store_end(); }
  constexpr int barrier_offset() const { return store_end() + (inbox_reuses_stages ? 0 : inbox_bytes()); }
  constexpr int shared_bytes() const { return barrier_offset() + kBarriers * 8; }

  std::string text() const {
    return concat(frame.rows, 'x', columns, frame.ping_pong ? " ping-pong" : "", swaps ? ", swapped" : "",
                  sharing() > 1 ? concat(", multicast ", sharing_b, 'x', sharing_a) : "",
                  splits > 1 ? concat(", K in ", splits) : "",
                  parts > 1 ? concat(", K in ", parts, " through memory") : "", ", ", stages, " stages");
  }
};

// A product may start while the kernel before it ends, given which of its operands that kernel writes.
enum class Follows { anything, writer_of_a, writer_of_both };

// What a plan makes of a product.
struct Tiled {
  const Sizes& sizes;
  const TilePlan& plan;

  int m() const { return plan.swaps ? sizes.n : sizes.m; }
  int n() const { return plan.swaps ? sizes.m : sizes.n; }
  int64_t tiles() const {
    return int64_t{sizes.batch} * plan.parts * round_up(rows_of_tiles(), plan.sharing_b) *
           round_up(ceil_div(int64_t{n()}, plan.columns), plan.sharing_a);
  }
  int64_t waves() const { return ceil_div(tiles() * plan.splits, plan.blocks); }
  // Of one part.
  int64_t slices() const {
    return ceil_div(int64_t{sizes.k} * size_of(sizes.operand_dtype()), kTileRowBytes * plan.parts);
  }
  int64_t rows_of_tiles() const { return ceil_div(int64_t{m()}, plan.frame.rows); }
  // Of slices, for one tile.
  int64_t products_of_a_block() const {
    return ceil_div(slices(), plan.splits) * (sizes.is_split_f32() ? 3 : 1);
  }
  // Of both operands, that L2 sends for each block's slice.
  double rows_from_l2() const;
};

inline Repertoire repertoire_of(const Sizes& sizes) {
  Repertoire repertoire = repertoire_for(sizes.operand_dtype(), sizes.out_dtype(), sizes.reads_transposed());
  repertoire.cuts_in_parts = sizes.batch == 1;
  return repertoire;
}

// The most sums that any plan leaves in the workspace. Parts take one wave.
int64_t most_sums_of_parts(const Sizes& sizes, int multiprocessors);

// Every sensible way to run a product.
std::vector<TilePlan> list_tilings(const Sizes& sizes, const Repertoire& repertoire, int multiprocessors);

// The tilings worth timing, likeliest first. A model, and no clock, says how all of them divide K, so that a
// shape gives the same bits on every run.
std::vector<TilePlan> rank_tilings(const Sizes& sizes, const Repertoire& repertoire, int multiprocessors);

// `plan`, and then the same tiling with other ways through memory.
std::vector<TilePlan> vary_traffic(const Sizes& sizes, const Repertoire& repertoire, int multiprocessors,
                                   const TilePlan& plan);
// `plan`, and then the same with other staggers, fetches and prefetches.
std::vector<TilePlan> vary_pace(const Sizes& sizes, const Repertoire& repertoire, const TilePlan& plan);

}  // namespace kb::gemm
