// What orders the warps of a warp-specialised kernel.
#pragma once

#include "tile/shared_tile.cuh"

namespace kb::tile {

// A ring of stages that one thread fills by TMA, and that several warps read. A kernel has one for each
// stream of tiles. Every thread keeps a copy, with its own place in the ring.
template <class Tile, int kStages>
class Pipeline {
 public:
  static constexpr int kTileBytes = kStages * Tile::kBytes;
  static constexpr int kBarriers = 2 * kStages;

  __device__ Pipeline(uint32_t tiles, hopper::Barrier barriers) : tiles_(tiles), barriers_(barriers) {}

  // By one thread, before hopper::publish_barriers() and a barrier of the block.
  __device__ void init(int consumer_warps) const {
    for (int stage = 0; stage < kStages; ++stage) {
      barriers_[stage].init(1);
      barriers_[kStages + stage].init(consumer_warps);
    }
  }

  // By the producer: fills the next stage as soon as it is empty.
  __device__ void load(const CUtensorMap& map, HeadCorner corner) {
    empty().wait(cursor_.parity ^ 1);
    full().arrive_expecting(Tile::kBytes);
    tile().load(map, corner, full());
    cursor_.advance(kStages);
  }

  // By each consumer warp, in turn: waits for the next stage, and says that the warp has done with it.
  __device__ Tile wait() const {
    full().wait(cursor_.parity);
    return tile();
  }
  __device__ void release() {
    if (threadIdx.x % 32 == 0) empty().arrive();
    cursor_.advance(kStages);
  }

  // Of the current stage.
  __device__ Tile tile() const { return {tiles_ + cursor_.stage * Tile::kBytes}; }

 private:
  __device__ hopper::Barrier full() const { return barriers_[cursor_.stage]; }
  __device__ hopper::Barrier empty() const { return barriers_[kStages + cursor_.stage]; }

  uint32_t tiles_;
  hopper::Barrier barriers_;
  hopper::RingCursor cursor_;
};

// Ping-pong: warpgroups start their MMAs in turns, so that one's other work overlaps the next one's MMAs.
// All must take as many turns. It uses the named barriers from 1 to kWarpgroups.
template <int kWarpgroups>
class PingPong {
 public:
  __device__ explicit PingPong(int warpgroup) : warpgroup_(warpgroup) {
    if (warpgroup == kWarpgroups - 1) pass_turn();
  }

  __device__ void wait_for_turn() const { hopper::sync_named(1 + warpgroup_, kThreads); }
  __device__ void pass_turn() const {
    hopper::arrive_named(warpgroup_ == kWarpgroups - 1 ? 1 : 2 + warpgroup_, kThreads);
  }

 private:
  static constexpr int kThreads = 2 * hopper::kWarpgroupThreads;

  int warpgroup_;
};

}  // namespace kb::tile
