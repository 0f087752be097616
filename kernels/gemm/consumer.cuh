// A consumer warp of the persistent GEMM: for each tile it multiplies, adds up any splits of K, and
// stores.
#pragma once

#include "gemm/cluster_split_k.cuh"
#include "gemm/main_loop.cuh"

namespace kb::gemm {

// Whatever a register holds, at no cost.
template <class Accumulator>
__device__ Accumulator unused() {
  Accumulator value;
  if constexpr (std::is_same_v<Accumulator, int>) {
    asm volatile("" : "=r"(value));
  } else {
    asm volatile("" : "=f"(value));
  }
  return value;
}

template <class Kind, int kRows, bool kPingPong, class Epilogue>
class Consumer {
  static constexpr CtaTile kCtaTile{kRows, kPingPong};
  static constexpr int kWgmmaTiles = kCtaTile.own_wgmma_tiles();
  static constexpr bool kAnyWidth = Kind::kOnlyColumns == 0;
  static constexpr int kMinColumns = kAnyWidth ? kCtaTile.min_columns(Kind::kTraits) : Kind::kOnlyColumns;
  static constexpr int kMaxColumns = kAnyWidth ? kCtaTile.max_columns(Kind::kTraits) : Kind::kOnlyColumns;
  static constexpr int kChunks = ceil_div(kMaxColumns, kChunkColumns);
  static constexpr bool kSplits = Kind::kTraits.splits_k_in_cluster && !kPingPong;
  static constexpr bool kStaggers = kCtaTile.can_stagger(Kind::kTraits);
  static constexpr bool kSwaps = Kind::kTraits.swaps;
  static constexpr bool kIsGrouped = Kind::kTraits.is_grouped;

  using Accumulators = typename Kind::Accumulator[kWgmmaTiles][kMaxColumns / 2];
  using Loaded = typename Epilogue::Loaded[std::max(kChunks, kWgmmaTiles)];

 public:
  __device__ Consumer(const GemmParams<Kind, Epilogue>& params, const SharedMemory& shared,
                      const typename Kind::Walk& walk, int warp)
      : params_(params),
        walk_(walk),
        scales_(shared.scales),
        warpgroup_(warp / kConsumerWarps),
        first_wgmma_tile_(kPingPong ? 0 : warpgroup_ * kWgmmaTiles),
        first_row_(first_wgmma_tile_ * hopper::kWarpgroupRows + warp % kConsumerWarps * kChunkRows),
        loop_(params.plan, params.stage_bytes, shared, first_wgmma_tile_,
              (2 * Kind::kBf16Parts - 1) * params.own_k_blocks(walk).count),
        split_k_(params.plan, params.grid.cluster, shared, walk.rank(), warp),
        writer_(params.out, params.plan, shared.stages, warp) {}

  __device__ __forceinline__ void run() {
    if (kPingPong && warpgroup_ == 1) leave_tile_to_the_other();
    while (!walk_.done()) {
      const Tile tile = walk_.tile();
      Corner corner = tile.corner;
      corner.row += first_row_;
      const int rows_left = tile.end_row - corner.row;
      writer_.start_tile({corner.row, tile.column_index, kIsGrouped ? 0 : corner.matrix}, rows_left);
      Loaded loaded;
      load_for_epilogue(corner, loaded);
      Accumulators accumulators;
      multiply(accumulators, tile);
      finish(accumulators, corner, rows_left, loaded);
      if (kPingPong) leave_tile_to_the_other();
    }
    writer_.finish();
  }

 private:
  __device__ void leave_tile_to_the_other() {
    walk_.advance();
    loop_.skip_tile();
  }

  // For each chunk, or with swapped operands for each WGMMA tile. The epilogue then waits for no load.
  __device__ __forceinline__ void load_for_epilogue(Corner corner, Loaded& loaded) const {
#pragma unroll
    for (int i = 0; i < int{std::extent_v<Loaded>}; ++i) {
      if constexpr (kSwaps) {
        if (params_.plan.swaps) {
          loaded[i] = params_.epilogue.load_for_rows(corner.row + i * hopper::kWarpgroupRows);
          continue;
        }
      }
      loaded[i] = params_.epilogue.load(corner.column + i * kChunkColumns);
    }
  }

  // In turns, a warpgroup waits for the other to start its last k-block. That keeps it from reading a stage's
  // parity a whole lap early. Warpgroups that share a tile take turns only for its staggered k-blocks, so
  // that one stores while the next multiplies.
  __device__ __forceinline__ void multiply(Accumulators& accumulators, const Tile& tile) {
    constexpr int kTurnBarrier = 1;  // the first warpgroup's; the others have the next
    constexpr int kBothWarpgroups = 2 * hopper::kWarpgroupThreads;
    constexpr bool kPromotes = Kind::kTraits.promotes;
    if (kPingPong && !walk_.is_first()) hopper::sync_named(kTurnBarrier + warpgroup_, kBothWarpgroups);
    walk_.advance();
    const int staggered = params_.plan.staggered_k_blocks;
    const auto wait_for_turn = [&, turn_at = warpgroup_ == 0 ? 0 : staggered](int k_blocks_left) {
      if (kStaggers && k_blocks_left == turn_at)
        hopper::sync_named(kTurnBarrier + warpgroup_, kBothWarpgroups);
    };
    const auto pass_turn = [&] {
      if (kStaggers && staggered > 0 && warpgroup_ + 1 < kCtaTile.warpgroups())
        hopper::arrive_named(kTurnBarrier + warpgroup_ + 1, kBothWarpgroups);
      if (kPingPong && !walk_.done()) hopper::arrive_named(kTurnBarrier + 1 - warpgroup_, kBothWarpgroups);
    };
    if constexpr (kIsGrouped && !kPingPong) {
      constexpr int kIdleBarrier = kTurnBarrier + 3;  // the first warpgroup's
      if (tile.corner.row + first_wgmma_tile_ * hopper::kWarpgroupRows >= tile.end_row) {
#pragma unroll
        for (int i = 0; i < kWgmmaTiles * kMaxColumns / 2; ++i)
          accumulators[i % kWgmmaTiles][i / kWgmmaTiles] = unused<float>();
        return loop_.idle(kIdleBarrier + warpgroup_, wait_for_turn, pass_turn);
      }
    }
    with_width<kMinColumns, kMaxColumns, Kind::kTraits.column_step>(params_.plan.columns, [&](auto columns) {
      constexpr int kCount = decltype(columns)::value / 2;
      typename Kind::Accumulator of_this_width[kWgmmaTiles][kCount];
      if constexpr (Kind::kTraits.scales_k_blocks) {
        const int row =
            tile.corner.row % kScalesOfAWord + first_row_ + static_cast<int>(threadIdx.x % kWarp / 4);
        loop_.multiply_and_scale(of_this_width, scales_, row);
      } else if constexpr (kPromotes) {
        loop_.multiply_and_promote(of_this_width);
      } else {
        loop_.multiply(of_this_width, wait_for_turn, pass_turn);
      }
#pragma unroll
      for (int i = 0; i < kWgmmaTiles * kMaxColumns / 2; ++i)
        accumulators[i % kWgmmaTiles][i / kWgmmaTiles] = i / kWgmmaTiles < kCount
                                                             ? of_this_width[i % kWgmmaTiles][i / kWgmmaTiles]
                                                             : unused<typename Kind::Accumulator>();
    });
  }

  __device__ __forceinline__ void finish(Accumulators& accumulators, Corner corner, int rows_left,
                                         const Loaded& loaded) {
    unsigned own_chunks = ~0U;
    if constexpr (kSplits) {
      if (params_.plan.cluster_splits > 1) own_chunks = split_k_.exchange(accumulators, rows_left);
    }
    if constexpr (kSwaps) {
      if (params_.plan.swaps) {
        return for_each_chunk(
            accumulators, corner, rows_left, own_chunks, [&](Chunk& values, int wgmma_tile, int chunk) {
              params_.epilogue.apply_to_rows(values, loaded[wgmma_tile]);
              writer_.write_transposed(values, wgmma_tile * hopper::kWarpgroupRows, chunk * kChunkColumns);
            });
      }
    }
    for_each_chunk(accumulators, corner, rows_left, own_chunks, [&](auto& values, int wgmma_tile, int chunk) {
      params_.epilogue(values, corner.column + chunk * kChunkColumns, loaded[chunk]);
      writer_.write(values, wgmma_tile * hopper::kWarpgroupRows, chunk * kChunkColumns);
    });
  }

  // Those that lie in the result.
  template <class Use>
  __device__ __forceinline__ void for_each_chunk(Accumulators& accumulators, Corner corner, int rows_left,
                                                 unsigned own_chunks, const Use& use) const {
    const int columns = min(params_.plan.columns, params_.out.columns - corner.column);
#pragma unroll
    for (int wgmma_tile = 0; wgmma_tile < kWgmmaTiles; ++wgmma_tile) {
      if (wgmma_tile * hopper::kWarpgroupRows >= rows_left) break;
#pragma unroll
      for (int chunk = 0; chunk < kChunks; ++chunk) {
        if (chunk * kChunkColumns >= columns) break;
        if ((own_chunks >> (wgmma_tile * kChunks + chunk) & 1) == 0) continue;
        typename Kind::Accumulator values[kChunkAccumulators];
#pragma unroll
        for (int i = 0; i < kChunkAccumulators; ++i)
          values[i] = chunk * kChunkAccumulators + i < kMaxColumns / 2
                          ? accumulators[wgmma_tile][chunk * kChunkAccumulators + i]
                          : 0;
        use(values, wgmma_tile, chunk);
      }
    }
  }

  const GemmParams<Kind, Epilogue>& params_;
  typename Kind::Walk walk_;
  uint32_t scales_;
  int warpgroup_;
  int first_wgmma_tile_;
  int first_row_;  // of this warp, in a tile
  MainLoop<Kind> loop_;
  ClusterSplitK split_k_;
  WarpWriter<typename Kind::Out, Kind::kOutBf16Parts, kIsGrouped> writer_;
};

}  // namespace kb::gemm
