// Split-K in a cluster. Its blocks each multiply a part of one tile's K, and deal the tile out in pieces. A
// piece's owner gets every block's accumulators of it through DSMEM, and adds them in the order of K, so that
// the bits are the same on every run.
#pragma once

#include "common/tiling.h"
#include "tile/hopper_sync.cuh"

namespace kb::tile {

// A piece has a run of slots in its owner's reduction buffer, one for each split. A thread moves four
// accumulators at a time: `for_each_word(use)` must call use(i) for i = 0, 4, 8 and so on through the piece.
struct SplitK {
  static constexpr int kBytesPerAccumulator = kWarp * sizeof(float);  // of a warp

  uint32_t buffer;  // this thread's first word in the first slot
  int slot_bytes;
  hopper::Barrier full;  // of the threads that wait together
  int splits;
  int own_split;
  int first_rank = 0;  // of the first split, in the cluster

  template <class ForEachWord>
  __device__ __forceinline__ void send(const float* piece, int owner, int first_slot,
                                       const ForEachWord& for_each_word) const {
    const uint32_t target = buffer + (first_slot + own_split) * slot_bytes;
    if (owner == own_split) {
      return for_each_word([&](int i) {
        *word_at(target + i * kBytesPerAccumulator) = {piece[i], piece[i + 1], piece[i + 2], piece[i + 3]};
      });
    }
    const uint32_t remote = hopper::in_block(target, first_rank + owner);
    const hopper::Barrier theirs = full.of_block(first_rank + owner);
    for_each_word([&](int i) { hopper::send(remote + i * kBytesPerAccumulator, theirs, piece + i); });
  }

  // `bytes` are those that each other split sends. One of the waiting warps must announce them.
  __device__ void wait(int bytes, bool announces) const {
    if (announces && hopper::elect_one()) full.arrive_expecting(bytes * (splits - 1));
    full.wait_for_cluster(0);
  }

  // Adds all the splits to `piece`. A caller whose count of splits is a constant can unroll that.
  template <int kUnroll = 1, class ForEachWord>
  __device__ __forceinline__ void add_to(float* piece, int first_slot,
                                         const ForEachWord& for_each_word) const {
#pragma unroll kUnroll
    for (int split = 0; split < splits; ++split) {
      const uint32_t source = buffer + (first_slot + split) * slot_bytes;
      for_each_word([&](int i) {
        const float4 part = *word_at(source + i * kBytesPerAccumulator);
        piece[i] += part.x, piece[i + 1] += part.y, piece[i + 2] += part.z, piece[i + 3] += part.w;
      });
    }
  }

  __device__ static float4* word_at(uint32_t address) {
    return static_cast<float4*>(__cvta_shared_to_generic(address));
  }
};

}  // namespace kb::tile
