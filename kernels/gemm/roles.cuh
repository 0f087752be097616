// The two roles in a block of the persistent product: a warp that loads, and warpgroups that multiply and
// store.
#pragma once

#include "gemm/epilogue.cuh"
#include "gemm/split_k.cuh"
#include "gemm/tile_walk.h"

namespace kb::gemm {

using hopper::Transposed;

// What a family of kernels is compiled for. Left at the main tiles, it takes the plans of
// rank_main_tilings().
template <class Operand, class Result, int kOperandPlanes = 1, size_t kTilesBuilt = kMainTiles,
          Transposed kOperands = Transposed::neither>
struct Kind {
  using In = Operand;
  using Out = Result;
  using Sum = std::conditional_t<std::is_same_v<Out, int>, int, float>;
  static constexpr int kPlanes = kOperandPlanes;
  static constexpr int kOutPlanes = sizeof(Out) == 2 ? kPlanes : 1;
  static constexpr size_t kTileCount = kTilesBuilt;
  static constexpr Transposed kTransposed = kOperands;
  static constexpr bool kCanSplit = kTileCount > kMainTiles;
  // The tensor cores keep FP8 sums in less than fp32, and truncate others by more than an fp32 result allows.
  static constexpr bool kPromotes = std::is_same_v<In, e4m3> || kPlanes > kOutPlanes;
};

template <class Kind, class Transform>
struct Product {
  CUtensorMap a[Kind::kPlanes];
  CUtensorMap b[Kind::kPlanes];
  Destination<Kind::kOutPlanes> out;
  TilePlan plan;
  int slices;  // of K, in one plane
  Transform transform;
};

struct Pipeline {
  uint32_t stages;
  hopper::Barrier filled;
  hopper::Barrier drained;
};

// One operand's tile of one slice. `corner` has M or N as its row and K as its column, however the operand
// lies. Of a pair, each block loads the half `rank` for both.
template <bool kTransposed>
__device__ void load_operand(uint32_t tile, const CUtensorMap& map, Corner corner, int rows, bool multicasts,
                             int rank, hopper::Barrier filled) {
  constexpr uint16_t kBothBlocks = 0b11;
  const auto load = [&](uint32_t box, Corner first, int box_rows) {
    if (!multicasts) return hopper::load_tile(box, map, first, filled);
    const int own_half = rank * (box_rows / 2);
    first.row += own_half;
    hopper::multicast_tile(box + own_half * kTileRowBytes, map, first, filled, kBothBlocks);
  };
  if constexpr (kTransposed) {
    for (int row = 0; row < rows; row += hopper::kWarpgroupRows)
      load(tile + row * kTileRowBytes, {corner.column, corner.row + row, corner.matrix},
           hopper::kWarpgroupRows);
  } else {
    load(tile, corner, rows);
  }
}

template <class Kind, class Transform>
__device__ void produce(const Product<Kind, Transform>& product, const Pipeline& pipeline, TileWalk walk) {
  constexpr int kPlanes = Kind::kPlanes;
  const TilePlan& plan = product.plan;
  hopper::RingCursor cursor;
  const Slices own = walk.own_slices(product.slices);
  for (; !walk.done(); walk.advance()) {
    const auto [row, column, matrix] = walk.corner();
    // Small terms first: the tensor cores truncate, by more the larger the sums already are.
    for (int term = 0; term < 2 * kPlanes - 1; ++term) {
      const CUtensorMap& a = product.a[kPlanes > 1 && term == 0 ? 1 : 0];
      const CUtensorMap& b = product.b[kPlanes > 1 && term == 1 ? 1 : 0];
#pragma unroll 1
      for (int slice = own.first; slice < own.first + own.count; ++slice, cursor.advance(plan.stages)) {
        const int depth = slice * static_cast<int>(kTileRowBytes / sizeof(typename Kind::In));
        const uint32_t stage = pipeline.stages + cursor.stage * plan.stage_bytes();
        const hopper::Barrier filled = pipeline.filled[cursor.stage];
        pipeline.drained[cursor.stage].wait(cursor.parity ^ 1);
        if (!hopper::elect_one()) continue;
        filled.arrive_expecting(plan.stage_bytes());
        load_operand<Kind::kTransposed == Transposed::both>(
            stage, a, {row, depth, matrix}, plan.rows, plan.multicast == Multicast::a, walk.rank(), filled);
        load_operand<Kind::kTransposed != Transposed::neither>(
            stage + plan.rows * kTileRowBytes, b, {column, depth, matrix}, plan.tile.columns,
            plan.multicast == Multicast::b, walk.rank(), filled);
      }
    }
  }
}

// Calls `when_started` once the last products are under way.
template <class Kind, int kStrips, int kCount, class WhenStarted>
__device__ void multiply_tile(const TilePlan& plan, const Pipeline& pipeline, int first_strip, int slices,
                              hopper::RingCursor& cursor, typename Kind::Sum (&totals)[kStrips][kCount],
                              const WhenStarted& when_started) {
  using hopper::kStripBytes;
  const uint32_t own_rows = first_strip * kStripBytes;
  const auto next_stage = [&] {
    const uint32_t stage = cursor.stage;
    pipeline.filled[stage].wait(cursor.parity);
    cursor.advance(plan.stages);
    return stage;
  };
  const auto start = [&](auto& sums, uint32_t stage, int strip, bool accumulate) {
    const uint32_t a_tile = pipeline.stages + stage * plan.stage_bytes();
    hopper::start_product<typename Kind::In, Kind::kTransposed>(
        sums, a_tile + own_rows + strip * kStripBytes, a_tile + plan.rows * kTileRowBytes, accumulate);
    return stage;
  };
  const auto hand_back = [&](uint32_t stage) {
    const auto lane = static_cast<int>(threadIdx.x % kWarp);
    if (plan.sharing() == 1 && lane == 0) pipeline.drained[stage].arrive();
    if (plan.sharing() > 1 && lane < 2) pipeline.drained[stage].arrive_in_block(lane);
  };
  if constexpr (Kind::kPromotes) {
    float sums[kCount];
#pragma unroll
    for (int i = 0; i < kStrips * kCount; ++i) totals[i / kCount][i % kCount] = 0;
#pragma unroll 1
    for (int slice = 0; slice < slices; ++slice) {
      const uint32_t stage = next_stage();
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        start(sums, stage, strip, false);
        hopper::wait_for_products<0>();
        if (strip == kStrips - 1) hand_back(stage);
        hopper::pin(sums);
#pragma unroll
        for (int i = 0; i < kCount; ++i) totals[strip][i] += sums[i];
      }
    }
    when_started();
  } else {
    uint32_t previous = start(totals, next_stage(), 0, false);
#pragma unroll 1
    for (int slice = 1; slice < slices; ++slice) {
      const uint32_t stage = start(totals, next_stage(), 0, true);
      hopper::wait_for_products<1>();
      hand_back(previous);
      previous = stage;
    }
    when_started();
    hopper::wait_for_products<0>();
    hand_back(previous);
#pragma unroll
    for (auto& strip : totals) hopper::pin(strip);
  }
}

// In turns, a warpgroup waits for the other to start its last slice. That keeps it from reading a stage's
// parity a whole lap early.
template <class Kind, int kRows, int kColumns, bool kPingPong, class Transform>
__device__ void consume(const Product<Kind, Transform>& product, const Pipeline& pipeline, TileWalk walk,
                        int warp) {
  constexpr Tile kTile{kRows, kColumns, kPingPong};
  constexpr int kTurnBarrier = 1;  // the first warpgroup's; the second has the next
  constexpr int kBothWarpgroups = 2 * hopper::kWarpgroupThreads;
  const TilePlan& plan = product.plan;
  const int slices = (2 * Kind::kPlanes - 1) * walk.own_slices(product.slices).count;
  const int warpgroup = warp / kConsumerWarps;
  const int first_strip = kPingPong ? 0 : warpgroup * kTile.own_strips();
  const int own_row = first_strip * hopper::kWarpgroupRows + warp % kConsumerWarps * kStoreRows;
  WarpWriter<typename Kind::Out, Kind::kOutPlanes, kTile.store_buffers()> writer(
      product.out, warp, pipeline.stages + plan.stages * plan.stage_bytes());
  hopper::RingCursor cursor;
  const auto leave_to_the_other = [&] {
    walk.advance();
    cursor.skip(slices, plan.stages);
  };
  if (kPingPong && warpgroup == 1) leave_to_the_other();
  typename Kind::Sum totals[kTile.own_strips()][kColumns / 2];
  while (!walk.done()) {
    const Corner corner = walk.corner();
    typename Transform::Loaded loaded[kTile.chunks()];
#pragma unroll
    for (int i = 0; i < kTile.chunks(); ++i)
      loaded[i] = product.transform.load(corner.column + i * kChunkColumns);
    if (kPingPong && !walk.is_first()) hopper::sync_named(kTurnBarrier + warpgroup, kBothWarpgroups);
    walk.advance();
    multiply_tile<Kind>(plan, pipeline, first_strip, slices, cursor, totals, [&] {
      if (kPingPong && !walk.done()) hopper::arrive_named(kTurnBarrier + 1 - warpgroup, kBothWarpgroups);
    });
    const auto row_of = [&](int strip) { return corner.row + own_row + strip * hopper::kWarpgroupRows; };
    const auto has_rows = [&](int strip) { return row_of(strip) < product.out.rows; };
    unsigned own_chunks[kTile.own_strips()];
    for (unsigned& chunks : own_chunks) chunks = ~0U;
    if constexpr (Kind::kCanSplit && !kPingPong) {
      if (plan.splits > 1)
        SplitSums(pipeline.stages, plan.splits, walk.rank()).exchange(totals, warp, has_rows, own_chunks);
    }
#pragma unroll
    for (int strip = 0; strip < kTile.own_strips(); ++strip) {
      if (!has_rows(strip)) break;
      writer.write(totals[strip], {row_of(strip), corner.column, corner.matrix}, product.transform, loaded,
                   own_chunks[strip]);
    }
    if (kPingPong) leave_to_the_other();
  }
  writer.finish();
}

}  // namespace kb::gemm
