// The two roles in a block of the persistent product: a warp that loads, and warpgroups that multiply and
// store.
#pragma once

#include "gemm/epilogue.cuh"
#include "gemm/tile_walk.h"

namespace kb::gemm {

template <int kPlanes, class Transform>
struct Product {
  CUtensorMap a[kPlanes];
  CUtensorMap b[kPlanes];
  Destination<kPlanes> out;
  TilePlan plan;
  int slices;  // of K, in one plane
  Transform transform;
};

struct Pipeline {
  uint32_t stages;
  hopper::Barrier filled;
  hopper::Barrier drained;
};

template <class T, int kPlanes, class Transform>
__device__ void produce(const Product<kPlanes, Transform>& product, const Pipeline& pipeline, TileWalk walk) {
  constexpr uint16_t kBothBlocks = 0b11;
  const TilePlan& plan = product.plan;
  hopper::RingCursor cursor;
  const int own_row = walk.rank() * (plan.rows / 2);  // in a pair, each block loads half of a for both
  for (; !walk.done(); walk.advance()) {
    const Corner corner = walk.corner();
    // Small terms first: the tensor cores truncate, by more the larger the sums already are.
    for (int term = 0; term < 2 * kPlanes - 1; ++term) {
      const CUtensorMap& a = product.a[kPlanes > 1 && term == 0 ? 1 : 0];
      const CUtensorMap& b = product.b[kPlanes > 1 && term == 1 ? 1 : 0];
#pragma unroll 1
      for (int slice = 0; slice < product.slices; ++slice, cursor.advance(plan.stages)) {
        const int depth = slice * static_cast<int>(kTileRowBytes / sizeof(T));
        const uint32_t stage = pipeline.stages + cursor.stage * plan.stage_bytes();
        const hopper::Barrier filled = pipeline.filled[cursor.stage];
        pipeline.drained[cursor.stage].wait(cursor.parity ^ 1);
        if (!hopper::elect_one()) continue;
        filled.arrive_expecting(plan.stage_bytes());
        if (plan.cluster == 1) {
          hopper::load_tile(stage, a, corner.row, depth, filled);
        } else {
          hopper::multicast_tile(stage + own_row * kTileRowBytes, a, corner.row + own_row, depth, filled,
                                 kBothBlocks);
        }
        hopper::load_tile(stage + plan.rows * kTileRowBytes, b, corner.column, depth, filled);
      }
    }
  }
}

// Calls `when_started` once the last products are under way.
template <class T, int kStrips, int kCount, class WhenStarted>
__device__ void multiply_tile(const TilePlan& plan, const Pipeline& pipeline, int first_strip, int slices,
                              hopper::RingCursor& cursor, float (&totals)[kStrips][kCount],
                              const WhenStarted& when_started) {
  const uint32_t own_rows = first_strip * hopper::kWarpgroupRows * kTileRowBytes;
  const auto start = [&](auto& sums, bool accumulate) {
    const uint32_t stage = cursor.stage;
    const uint32_t a_tile = pipeline.stages + stage * plan.stage_bytes();
    pipeline.filled[stage].wait(cursor.parity);
    hopper::start_product<T>(sums, a_tile + own_rows, a_tile + plan.rows * kTileRowBytes, accumulate);
    cursor.advance(plan.stages);
    return stage;
  };
  const auto hand_back = [&](uint32_t stage) {
    const auto lane = static_cast<int>(threadIdx.x % kWarp);
    if (plan.cluster == 1 && lane == 0) pipeline.drained[stage].arrive();
    if (plan.cluster > 1 && lane < plan.cluster) pipeline.drained[stage].arrive_in_block(lane);
  };
  if constexpr (std::is_same_v<T, e4m3>) {
    static_assert(kStrips == 1);
    // The tensor cores keep FP8 sums in less than fp32, so they are moved out after every slice.
    float sums[kCount];
#pragma unroll
    for (float& total : totals[0]) total = 0;
    for (int slice = 0; slice < slices; ++slice) {
      const uint32_t stage = start(sums, false);
      hopper::wait_for_products<0>();
      hand_back(stage);
      hopper::pin(sums);
#pragma unroll
      for (int i = 0; i < kCount; ++i) totals[0][i] += sums[i];
    }
    when_started();
  } else {
    uint32_t previous = start(totals, false);
#pragma unroll 1
    for (int slice = 1; slice < slices; ++slice) {
      const uint32_t stage = start(totals, true);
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
template <class T, class Out, int kRows, int kColumns, bool kPingPong, int kPlanes, class Transform>
__device__ void consume(const Product<kPlanes, Transform>& product, const Pipeline& pipeline, TileWalk walk,
                        int warp) {
  constexpr Tile kTile{kRows, kColumns, kPingPong};
  constexpr int kTurnBarrier = 1;  // the first warpgroup's; the second has the next
  constexpr int kBothWarpgroups = 2 * hopper::kWarpgroupThreads;
  const TilePlan& plan = product.plan;
  const int slices = (2 * kPlanes - 1) * product.slices;
  const int warpgroup = warp / kConsumerWarps;
  const int first_strip = kPingPong ? 0 : warpgroup;
  const int own_row = first_strip * hopper::kWarpgroupRows + warp % kConsumerWarps * kStoreRows;
  WarpWriter<Out, kPlanes, kTile.store_buffers()> writer(product.out, warp,
                                                         pipeline.stages + plan.stages * plan.stage_bytes());
  hopper::RingCursor cursor;
  const auto leave_to_the_other = [&] {
    walk.advance();
    cursor.skip(slices, plan.stages);
  };
  if (kPingPong && warpgroup == 1) leave_to_the_other();
  float totals[kTile.own_strips()][kColumns / 2];
  while (!walk.done()) {
    const Corner corner = walk.corner();
    typename Transform::Loaded loaded[kColumns / kChunkColumns];
#pragma unroll
    for (int i = 0; i < kColumns / kChunkColumns; ++i)
      loaded[i] = product.transform.load(corner.column + i * kChunkColumns);
    if (kPingPong && !walk.is_first()) hopper::sync_named(kTurnBarrier + warpgroup, kBothWarpgroups);
    walk.advance();
    multiply_tile<T>(plan, pipeline, first_strip, slices, cursor, totals, [&] {
      if (kPingPong && !walk.done()) hopper::arrive_named(kTurnBarrier + 1 - warpgroup, kBothWarpgroups);
    });
#pragma unroll
    for (int strip = 0; strip < kTile.own_strips(); ++strip) {
      const int row = corner.row + own_row + strip * hopper::kWarpgroupRows;
      writer.write(totals[strip], row, corner.column, product.transform, loaded);
    }
    if (kPingPong) leave_to_the_other();
  }
  writer.finish();
}

}  // namespace kb::gemm
