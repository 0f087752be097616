// What the persistent GEMM does to its accumulators before it stores them. An epilogue has `load`, which is
// called for each chunk as its tile starts, and a call operator, which gets what that returned.
#pragma once

#include "common/pack.cuh"
#include "gemm/tiles.h"

namespace kb::gemm {

// A thread's accumulators of one chunk, laid out as wgmma.cuh describes.
constexpr int kChunkAccumulators = kChunkColumns / 2;
using Chunk = float[kChunkAccumulators];

// `bias` may be null.
template <class T>
struct AddBias {
  using Loaded = Pack<T, 2>;

  const T* bias;
  int count;

  // Two columns to a lane.
  __device__ Loaded load(int first_column) const {
    const int column = first_column + lane() * 2;
    if (bias == nullptr || column >= count) return {};
    if (column + 1 < count) return Loaded::load_constant(bias + column);
    return Loaded::from({float(bias[column]), 0});
  }

  __device__ void operator()(Chunk& values, int /*first_column*/, const Loaded& loaded) const {
    if (bias == nullptr) return;
#pragma unroll
    for (int i = 0; i < kChunkAccumulators; i += 4) {
      const Loaded pair = loaded.from_lane(i + lane() % 4);
      values[i] += pair[0], values[i + 1] += pair[1], values[i + 2] += pair[0], values[i + 3] += pair[1];
    }
  }

  // The same two for swapped operands, whose `count` is even. A lane loads the pair that its row is in, of
  // the upper or the lower eight.
  __device__ Loaded load_for_rows(int first_row) const {
    const int row = first_row + lane() % 2 * 8 + lane() / 8 * 2;
    return bias == nullptr || row >= count ? Loaded{} : Loaded::load_constant(bias + row);
  }

  __device__ void apply_to_rows(Chunk& values, const Loaded& loaded) const {
    if (bias == nullptr) return;
    const float own = lane() / 4 % 2 == 0 ? loaded[0] : loaded[1];
    const float halves[2] = {__shfl_sync(~0U, own, 0, 4), __shfl_sync(~0U, own, 1, 4)};
#pragma unroll
    for (int i = 0; i < kChunkAccumulators; ++i) values[i] += halves[i / 2 % 2];
  }

  __device__ static int lane() { return static_cast<int>(threadIdx.x % kWarp); }
};

struct NoEpilogue {
  struct Loaded {};

  __device__ Loaded load(int /*first_column*/) const { return {}; }
  template <class Accumulator>
  __device__ void operator()(Accumulator (& /*values*/)[kChunkAccumulators], int /*first_column*/,
                             Loaded /*none*/) const {}
};

}  // namespace kb::gemm
