// The persistent product's way out. Each warp rounds 16 rows by 64 columns at a time into shared memory and
// hands them to TMA, so it waits for no other warp and for no write to memory.
#pragma once

#include "common/launch.cuh"
#include "common/tma.cuh"
#include "common/warp_matrix.cuh"
#include "common/wgmma.cuh"
#include "gemm/tiles.h"

namespace kb::gemm {

constexpr int kChunkColumns = kTileRowBytes / 2;

// A thread's sums of one chunk, laid out as wgmma.cuh describes.
using Chunk = float[kChunkColumns / 2];

// The simplest transform. `bias` may be null.
template <class T>
struct AddBias {
  // A tile's biases are loaded as it starts, two to a lane for each chunk, so the epilogue waits for no load.
  using Loaded = Pack<T, 2>;

  const T* bias;
  int columns;

  __device__ Loaded load(int first) const {
    const int column = first + static_cast<int>(threadIdx.x % kWarp) * 2;
    Loaded pair{};
    if (bias == nullptr || column >= columns) return pair;
    if (column + 1 < columns) return Loaded::load_constant(bias + column);
    return Loaded::from({float(bias[column]), 0});
  }

  __device__ void operator()(Chunk& values, int /*first*/, const Loaded& loaded) const {
    if (bias == nullptr) return;
#pragma unroll
    for (int i = 0; i < kChunkColumns / 2; i += 4) {
      const Loaded pair = loaded.from_lane(i + static_cast<int>(threadIdx.x % 4));
      values[i] += pair[0], values[i + 1] += pair[1], values[i + 2] += pair[0], values[i + 3] += pair[1];
    }
  }
};

template <int kPlanes>
struct Destination {
  CUtensorMap maps[kPlanes];
  void* unaligned;  // set, in place of a map, when rows are not whole 16-byte words
  int rows;
  int columns;
};

template <int kPlanes>
Destination<kPlanes> make_destination(const std::array<Matrix, kPlanes>& planes) {
  Destination<kPlanes> destination{
      {}, nullptr, static_cast<int>(planes[0].rows), static_cast<int>(planes[0].columns)};
  if (kPlanes == 1 && destination.columns % 8 != 0) {
    destination.unaligned = const_cast<void*>(planes[0].data);
    return destination;
  }
  for (int plane = 0; plane < kPlanes; ++plane)
    destination.maps[plane] = make_tile_map(planes[plane], kStoreRows);
  return destination;
}

template <class Out, int kPlanes, int kStoreBuffers>
class WarpWriter {
 public:
  __device__ WarpWriter(const Destination<kPlanes>& destination, int warp, uint32_t all_buffers)
      : destination_(destination), buffers_(all_buffers + warp * kStoreBuffers * kStoreBytes) {}

  template <int kCount, class Transform>
  __device__ void write(float (&totals)[kCount], int row, int first_column, const Transform& transform,
                        const typename Transform::Loaded* loaded) {
    if (row >= destination_.rows) return;
#pragma unroll
    for (int first = 0; first < kCount; first += kChunkColumns / 2) {
      const int column = first_column + 2 * first;
      if (column >= destination_.columns) break;
      Chunk values;
#pragma unroll
      for (int i = 0; i < kChunkColumns / 2; ++i) values[i] = totals[first + i];
      transform(values, column, loaded[2 * first / kChunkColumns]);
#pragma unroll
      for (int plane = 0; plane < kPlanes; ++plane) write_plane(values, plane, row, column);
    }
  }

  __device__ void finish() const { hopper::wait_for_store_reads<0>(); }

 private:
  // Leaves in `values` what rounding lost, for the next plane.
  __device__ void write_plane(Chunk& values, int plane, int row, int column) {
    const unsigned lane = threadIdx.x % kWarp;
    const uint32_t buffer = buffers_ + next_buffer_ * kStoreBytes;
    next_buffer_ = (next_buffer_ + 1) % kStoreBuffers;
    hopper::wait_for_store_reads<kStoreBuffers - 1>();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kChunkColumns / 2; i += 8) {
      uint32_t pairs[4];
#pragma unroll
      for (int p = 0; p < 4; ++p) pairs[p] = take_pair<Out>(values[i + 2 * p], values[i + 2 * p + 1]);
      hopper::store_matrices(buffer + hopper::swizzled_offset(lane % 16, i / 4 + lane / 16), pairs);
    }
    hopper::publish_shared_writes();
    __syncwarp();
    if (kPlanes == 1 && destination_.unaligned != nullptr) return copy_by_hand(buffer, row, column);
    if (hopper::elect_one()) hopper::store_tile(destination_.maps[plane], row, column, buffer);
  }

  __device__ void copy_by_hand(uint32_t buffer, int row, int column) const {
    const auto* tile = static_cast<const char*>(__cvta_shared_to_generic(buffer));
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x % kWarp); i < kStoreRows * kChunkColumns; i += kWarp) {
      const int r = i / kChunkColumns;
      const int c = i % kChunkColumns;
      if (row + r >= destination_.rows || column + c >= destination_.columns) continue;
      static_cast<Out*>(destination_.unaligned)[int64_t{row + r} * destination_.columns + column + c] =
          reinterpret_cast<const Out*>(tile + hopper::swizzled_offset(r, c / 8))[c % 8];
    }
  }

  const Destination<kPlanes>& destination_;

  uint32_t buffers_;
  uint32_t next_buffer_ = 0;
};

}  // namespace kb::gemm
