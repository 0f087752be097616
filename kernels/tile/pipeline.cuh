// What orders the warps of a warp-specialised kernel.
#pragma once

#include "tile/shared_tile.cuh"

namespace kb::tile {

// A thread's place in a ring of stages, each with a barrier that says it is full and one that says it is
// empty. Several producers may fill a stage, each with its own stream of tiles. Every thread keeps a copy.
class Pipeline {
 public:
  __device__ Pipeline(hopper::Barrier full, hopper::Barrier empty, uint32_t stages)
      : full_(full), empty_(empty), stages_(stages) {}

  __device__ uint32_t stage() const { return stage_; }
  __device__ hopper::Barrier full() const { return full_[stage_]; }
  __device__ hopper::Barrier empty() const { return empty_[stage_]; }

  // For a producer, and for a consumer.
  __device__ void wait_until_empty() const { empty().wait(parity_ ^ 1); }
  __device__ void wait_until_full() const { full().wait(parity_); }

  __device__ void advance() {
    if (++stage_ < stages_) return;
    stage_ = 0;
    parity_ ^= 1;
  }

  __device__ void skip(uint32_t count) {
    parity_ ^= (stage_ + count) / stages_ % 2;
    stage_ = (stage_ + count) % stages_;
  }

 private:
  hopper::Barrier full_;
  hopper::Barrier empty_;
  uint32_t stages_;
  uint32_t stage_ = 0;
  uint32_t parity_ = 0;
};

// A pipeline whose stages are one tile each, which one thread fills by TMA and several warps read.
template <class Tile, int kStages>
class TileStream {
 public:
  static constexpr int kTileBytes = kStages * Tile::kBytes;
  static constexpr int kBarriers = 2 * kStages;

  __device__ TileStream(uint32_t tiles, hopper::Barrier barriers)
      : tiles_(tiles), pipeline_(barriers, barriers[kStages], kStages) {}

  // By one thread, before hopper::publish_barriers() and a barrier of the block.
  __device__ void init(int consumer_warps) const {
    for (int stage = 0; stage < kStages; ++stage) {
      pipeline_.full()[stage].init(1);
      pipeline_.empty()[stage].init(consumer_warps);
    }
  }

  // By the producer: fills the next stage as soon as it is empty.
  __device__ void load(const CUtensorMap& map, HeadCorner corner) {
    pipeline_.wait_until_empty();
    pipeline_.full().arrive_expecting(Tile::kBytes);
    tile().load(map, corner, pipeline_.full());
    pipeline_.advance();
  }

  // By each consumer warp, in turn: waits for the next stage, and says that the warp has done with it.
  __device__ Tile wait() const {
    pipeline_.wait_until_full();
    return tile();
  }
  __device__ void release() {
    if (threadIdx.x % 32 == 0) pipeline_.empty().arrive();
    pipeline_.advance();
  }

  // Of the current stage.
  __device__ Tile tile() const { return {tiles_ + pipeline_.stage() * Tile::kBytes}; }

 private:
  uint32_t tiles_;
  Pipeline pipeline_;
};

// Ping-pong: warpgroups start their MMAs in turns, so that one's other work overlaps the next one's MMAs.
// All must take as many turns. It uses the named barriers from 1 to kWarpgroups.
template <int kWarpgroups>
class PingPong {
 public:
  __device__ explicit PingPong(int warpgroup) : warpgroup_(warpgroup) {
    if (warpgroup == kWarpgroups - 1) pass_turn();
  }

  __device__ void wait_for_turn() const {
    if constexpr (kWarpgroups > 1) hopper::sync_named(1 + warpgroup_, kThreads);
  }
  __device__ void pass_turn() const {
    if constexpr (kWarpgroups > 1)
      hopper::arrive_named(warpgroup_ == kWarpgroups - 1 ? 1 : 2 + warpgroup_, kThreads);
  }

 private:
  static constexpr int kThreads = 2 * hopper::kWarpgroupThreads;

  int warpgroup_;
};

}  // namespace kb::tile
