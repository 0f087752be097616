// How the persistent GEMM is tiled. Tilings that divide K alike add in the same order, and give the same
// bits.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "common/tiling.h"
#include "gemm/gemm.h"
#include "tile/cost_model.h"
#include "tile/hopper.h"
#include "tile/tile_map.h"

namespace kb::gemm {

constexpr int kConsumerWarps = hopper::kWarpgroupThreads / kWarp;  // of a warpgroup
constexpr int kProducerWarps = 2;                                  // one for each operand
constexpr int kMaxStages = 16;
constexpr int kBarriers = 3 * kMaxStages;  // full, empty, and enough for the reduction buffers

// A chunk is what one warp finishes at a time.
constexpr int kChunkRows = 16;
constexpr int kChunkColumns = kTileRowBytes / 2;
constexpr int kStoreBytes = kChunkRows * kTileRowBytes;

constexpr int kSumsOfAWord = 4;

// A k-block is kTileRowBytes of K. A GEMM that promotes moves its accumulators out of the tensor cores this
// often.
constexpr int kPromotedKBlocks = 2;

// What the kernels of one kind of GEMM are built to do.
struct KernelTraits {
  bool promotes = false;
  int column_step = kChunkColumns;  // between the widths of its tiles
  bool splits_k_in_cluster = false;
  bool swaps = false;
  bool takes_turns = true;
  bool splits_k_in_workspace = false;  // only gemm's own launcher can
  bool has_few_widths = false;         // since each width is a kernel of its own
  int unswapped_step = 8;              // TMA stores rows in whole 16-byte words
  int max_columns = 256;
  bool scales_k_blocks = false;
  bool is_grouped = false;

  constexpr int step_for(bool is_swapped) const {
    return is_swapped ? column_step : std::max(column_step, unswapped_step);
  }
  constexpr int k_blocks_at_once() const { return promotes ? kPromotedKBlocks : 1; }
};

// Only the kinds that users run most are worth a main loop for every width.
constexpr KernelTraits traits_for(DType operand, DType result, bool is_transposed) {
  if (operand == DType::i8) return {.column_step = 16};
  if (is_transposed) return {.splits_k_in_cluster = true};
  // The tensor cores keep FP8 accumulators in less than fp32, and truncate others by more than an fp32 result
  // allows.
  const bool promotes = operand == DType::e4m3 || (operand == DType::bf16 && result == DType::f32);
  const bool is_narrow = size_of(result) <= 2;
  return {.promotes = promotes,
          .column_step = is_narrow ? 8 : 16,
          .splits_k_in_cluster = true,
          .swaps = is_narrow,
          .unswapped_step = size_of(result) == 1 ? 16 : 8};
}

constexpr KernelTraits with_few_widths(KernelTraits traits) {
  traits.has_few_widths = true;
  return traits;
}

// Of the kernels that split K through the workspace, for results narrower than their accumulators.
constexpr KernelTraits traits_for_workspace_splits(DType operand) {
  return {.promotes = operand == DType::e4m3, .takes_turns = false};
}

// Each of its tiles lies under one scale of b.
constexpr KernelTraits kBlockScaledTraits{.promotes = true,
                                          .column_step = 32,
                                          .splits_k_in_cluster = true,
                                          .max_columns = kScaleBlock,
                                          .scales_k_blocks = true};

constexpr KernelTraits traits_for_groups(DType operand) {
  KernelTraits traits = operand == DType::e4m3 ? kBlockScaledTraits : KernelTraits{.column_step = 32};
  traits.splits_k_in_cluster = false;
  traits.is_grouped = true;
  return traits;
}

// A stage's scales: a 16-byte word with that of b, and then those of a's rows from the word that has the
// first.
constexpr int kScaleWordBytes = 16;
constexpr int scale_bytes_of_a(int rows) { return rows * 4 + kScaleWordBytes; }

// A CTA tile is cut into WGMMA tiles of 64 rows. Either the warpgroups share those, or two warpgroups take
// whole tiles in turns (ping-pong), so that one multiplies while the other stores. There is a kernel for each
// CtaTile, which takes any width that its registers hold.
struct CtaTile {
  int rows = 128;
  bool ping_pong = false;

  bool operator==(const CtaTile&) const = default;
  constexpr int wgmma_tiles() const { return rows / hopper::kWarpgroupRows; }
  constexpr int warpgroups() const { return ping_pong || wgmma_tiles() == 4 ? 2 : wgmma_tiles(); }
  constexpr int own_wgmma_tiles() const { return ping_pong ? wgmma_tiles() : wgmma_tiles() / warpgroups(); }
  constexpr int consumer_warps() const { return warpgroups() * kConsumerWarps; }
  constexpr bool is_built_for(const KernelTraits& traits) const {
    return !ping_pong || (traits.takes_turns && !traits.promotes);
  }

  // One that promotes needs two warpgroups at a time, to keep the tensor cores busy.
  constexpr bool can_stagger(const KernelTraits& traits) const {
    return !ping_pong && warpgroups() > 1 && !traits.promotes;
  }

  // A GEMM that promotes holds one more WGMMA tile of accumulators. At 256 rows, any wider leaves too few
  // stages.
  constexpr int max_columns(const KernelTraits& traits) const {
    if (traits.has_few_widths && rows == 64) return 128;
    const int accumulators = warpgroups() == 3 ? (traits.promotes ? 128 : 96) : 192;
    const int columns = std::min(2 * accumulators / (own_wgmma_tiles() + (traits.promotes ? 1 : 0)),
                                 rows == 256 ? 160 : traits.max_columns);
    return columns - columns % traits.column_step;
  }
  constexpr int min_columns(const KernelTraits& traits) const {
    if (traits.has_few_widths && rows == 256) return 104;
    return ping_pong || traits.has_few_widths ? kChunkColumns : traits.column_step;
  }
  // Of the widths that it is built for. The tallest tiles take the largest GEMMs, which gain most from an
  // exact fit.
  constexpr int column_step(const KernelTraits& traits) const {
    return traits.has_few_widths && rows < 256 ? 16 : traits.column_step;
  }
  constexpr bool has_width(const KernelTraits& traits, int columns) const {
    return columns >= min_columns(traits) && columns <= max_columns(traits) &&
           columns % column_step(traits) == 0;
  }

  constexpr bool needs_producers_registers(const KernelTraits& traits) const {
    return warpgroups() == 3 || own_wgmma_tiles() > 1 || (warpgroups() == 2 && traits.promotes);
  }
  // Registers change hands only between whole warpgroups.
  constexpr int threads(const KernelTraits& traits) const {
    return consumer_warps() * kWarp +
           (needs_producers_registers(traits) ? hopper::kWarpgroupThreads : kProducerWarps * kWarp);
  }
};

inline constexpr std::array<CtaTile, 7> kCtaTiles{
    {{128}, {192}, {256}, {64}, {64, true}, {128, true}, {192, true}}};

// With swapped operands, the kernel's a is the caller's b, and it stores its tiles transposed. So the
// caller's M gets the fine steps of a tile's width.
struct TilePlan {
  CtaTile cta_tile;
  int columns = 256;
  bool swaps = false;
  // Blocks of a cluster that need the same tiles of an operand, and take turns to multicast them: 1, 2 or 4.
  int multicast_a = 1;
  int multicast_b = 1;
  int cluster_splits = 1;    // blocks that share a tile's K. They take no second tile, and multicast nothing
  int workspace_splits = 1;  // of K, multiplied like a batch into the workspace, and added by a second kernel
  int rows = 128;            // of a that are loaded: fewer than the CTA tile's when a has fewer
  int stages = 4;
  int store_buffers = 1;  // of each warp: 1, 2 or 4
  bool reduction_buffer_reuses_stages = false;
  int blocks = 1;
  int raster_group_tiles = 8;  // how far down a column of tiles the blocks go before the next
  bool last_columns_first = false;
  int staggered_k_blocks = 0;        // the last of a tile, which the warpgroups multiply one after the other
  bool fetches_two_k_blocks = true;  // into L2 at a time, which suits memory and can hold up a busy L2
  int prefetched_k_blocks = 0;       // asked of L2 as the kernel starts: none, or a power of two
  int stage_scale_bytes = 0;
  int group_table_bytes = 0;

  bool operator==(const TilePlan&) const = default;
  constexpr bool divides_k_like(const TilePlan& other) const {
    return cluster_splits == other.cluster_splits && workspace_splits == other.workspace_splits;
  }
  constexpr int chunks() const { return ceil_div(columns, kChunkColumns); }  // of a WGMMA tile of one warp
  constexpr int multicast_size() const { return multicast_a * multicast_b; }
  constexpr int cluster() const { return multicast_size() * cluster_splits; }

  // Shared memory holds the stages, the buffers of the stores, the reduction buffer for split accumulators,
  // the barriers, each stage's scales, and the table of groups.
  constexpr int stage_bytes() const { return (rows + columns) * kTileRowBytes; }
  constexpr int store_offset() const { return stages * stage_bytes(); }
  constexpr int store_end() const {
    return store_offset() + cta_tile.consumer_warps() * store_buffers * kStoreBytes;
  }
  constexpr int reduction_buffer_slot_bytes() const {
    return kChunkRows * (columns > kChunkColumns / 2 ? kChunkColumns : kChunkColumns / 2) * 4;
  }
  constexpr int reduction_buffer_bytes() const {
    return cluster_splits == 1 ? 0
                               : round_up(cta_tile.rows / kChunkRows * chunks(), cluster_splits) *
                                     reduction_buffer_slot_bytes();
  }
  constexpr int reduction_buffer_offset() const { return reduction_buffer_reuses_stages ? 0 : store_end(); }
  constexpr int barrier_offset() const {
    return store_end() + (reduction_buffer_reuses_stages ? 0 : reduction_buffer_bytes());
  }
  constexpr int scales_offset() const { return barrier_offset() + kBarriers * 8; }
  constexpr int group_table_offset() const { return scales_offset() + stages * stage_scale_bytes; }
  constexpr int shared_bytes() const { return group_table_offset() + group_table_bytes; }

  std::string text() const {
    return concat(cta_tile.rows, 'x', columns, cta_tile.ping_pong ? " ping-pong" : "",
                  swaps ? ", swapped" : "",
                  multicast_size() > 1 ? concat(", multicast ", multicast_b, 'x', multicast_a) : "",
                  cluster_splits > 1 ? concat(", K in ", cluster_splits) : "",
                  workspace_splits > 1 ? concat(", K in ", workspace_splits, " through memory") : "", ", ",
                  stages, " stages");
  }
};

// Programmatic dependent launch: a GEMM may start while the kernel before it ends, given which of its
// operands that kernel writes.
enum class DependentLaunch { none, after_writer_of_a, after_writer_of_both };

// What a plan makes of a GEMM.
struct Tiled {
  const Sizes& sizes;
  const TilePlan& plan;

  int m() const { return plan.swaps ? sizes.n : sizes.m; }
  int n() const { return plan.swaps ? sizes.m : sizes.n; }
  int64_t tiles() const {
    return int64_t{sizes.batch} * plan.workspace_splits * round_up(rows_of_tiles(), plan.multicast_b) *
           round_up(ceil_div(int64_t{n()}, plan.columns), plan.multicast_a);
  }
  int64_t waves() const { return ceil_div(tiles() * plan.cluster_splits, plan.blocks); }
  // Of one workspace split.
  int64_t k_blocks() const {
    return ceil_div(int64_t{sizes.k} * size_of(sizes.operand_dtype()), kTileRowBytes * plan.workspace_splits);
  }
  int64_t rows_of_tiles() const { return ceil_div(int64_t{m()}, plan.cta_tile.rows); }
  // Of k-blocks, for one tile.
  int64_t mmas_of_a_block() const {
    return ceil_div(k_blocks(), plan.cluster_splits) * (sizes.is_split_f32() ? 3 : 1);
  }
  // Of both operands, that L2 sends for each block's k-block.
  double rows_from_l2(const tile::CostModel& model = {}) const;
  tile::TiledWork work(const tile::CostModel& model = {}) const;
};

inline KernelTraits traits_of(const Sizes& sizes) {
  if (sizes.groups > 0) return traits_for_groups(sizes.dtype);
  if (sizes.is_block_scaled) return kBlockScaledTraits;
  KernelTraits traits = traits_for(sizes.operand_dtype(), sizes.out_dtype(), sizes.reads_transposed());
  traits.splits_k_in_workspace = sizes.batch == 1;
  return traits;
}

// The most partial sums that any plan leaves in the workspace. Its splits take one wave.
int64_t max_partial_sums(const Sizes& sizes, int multiprocessors);

// Every sensible way to run a GEMM.
std::vector<TilePlan> list_tilings(const Sizes& sizes, const KernelTraits& traits, int multiprocessors);

// The tilings worth timing, likeliest first. A model, and no clock, says how all of them divide K, so that a
// shape gives the same bits on every run.
std::vector<TilePlan> rank_tilings(const Sizes& sizes, const KernelTraits& traits, int multiprocessors);

// `plan`, and then the same tiling with other ways through memory.
std::vector<TilePlan> vary_traffic(const Sizes& sizes, const KernelTraits& traits, int multiprocessors,
                                   const TilePlan& plan);
// `plan`, and then the same with other staggers, fetches and prefetches.
std::vector<TilePlan> vary_pace(const Sizes& sizes, const KernelTraits& traits, const TilePlan& plan);

}  // namespace kb::gemm
