// How the tiles of all sequences are shared between the splits. Whole warps work it out, from the lengths.
#pragma once

#include "common/divisor.h"
#include "paged_decode/tuned.h"
#include "tile/warp_matrix.cuh"

namespace kb::paged_decode {

// A tile, by its sequence and its number in that.
struct Position {
  int sequence;
  int tile;
};

// The first splits take one tile more, so that no empty split lies between two that share a sequence.
class Splits {
 public:
  __device__ Splits(const int* lengths, int batch, const Divisor& splits) : lengths_(lengths), batch_(batch) {
    int tiles = 0;
#pragma unroll 4
    for (int first = 0; first < batch; first += kWarp) tiles += tiles_of(first + lane());
    tiles = __reduce_add_sync(~0U, tiles);
    shorter_tiles_ = static_cast<int>(splits.quotient(tiles));
    longer_splits_ = static_cast<int>(splits.remainder(tiles));
  }

  __device__ int tiles_of(int sequence) const {
    return sequence < batch_ ? ceil_div(__ldg(lengths_ + sequence), kTileKeys) : 0;
  }
  __device__ int first_tile(int split) const { return split * shorter_tiles_ + min(split, longer_splits_); }
  __device__ int tiles_in(int split) const { return shorter_tiles_ + (split < longer_splits_ ? 1 : 0); }

  __device__ int split_of(int tile) const {
    return tile < first_tile(longer_splits_) ? tile / (shorter_tiles_ + 1)
                                             : (tile - longer_splits_) / shorter_tiles_;
  }

  // Of a split that is not empty. A lane looks at each of 32 sequences.
  __device__ Position start_of(int split) const {
    int tile = first_tile(split);
    if (batch_ == 1) return {0, tile};
    for (int first = 0;; first += kWarp) {
      const int own = tiles_of(first + lane());
      const int through_own = sum_through_lane(own);
      const int sequences_before = __popc(__ballot_sync(~0U, through_own <= tile));
      if (sequences_before < kWarp)
        return {first + sequences_before, tile - __shfl_sync(~0U, through_own - own, sequences_before)};
      tile -= __shfl_sync(~0U, through_own, kWarp - 1);
    }
  }

 private:
  __device__ static int lane() { return static_cast<int>(threadIdx.x % kWarp); }

  const int* lengths_;
  int batch_;
  int shorter_tiles_;
  int longer_splits_;
};

}  // namespace kb::paged_decode
