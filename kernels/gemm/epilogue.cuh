// The persistent product's way out. Each warp rounds 16 rows by 64 columns at a time into shared memory and
// hands them to the copy engine, so it waits for no other warp and for no store.
#pragma once

#include "common/launch.cuh"
#include "common/tma.cuh"
#include "common/warp_matrix.cuh"
#include "common/wgmma.cuh"
#include "gemm/tiles.h"

namespace kbench::gemm {

constexpr int kChunkColumns = kTileRowBytes / 2;

// A thread's sums of one chunk, laid out as wgmma.cuh describes.
using Chunk = float[kChunkColumns / 2];

__device__ inline int column_in_chunk(int index) {
  return index / 4 * 8 + static_cast<int>(threadIdx.x % 4) * 2 + index % 2;
}

// The simplest transform. `bias` may be null.
template <class T>
struct AddBias {
  const T* bias;
  int columns;

  // Called as a tile starts, so that the epilogue finds its biases in L1.
  __device__ void prefetch(int first, int count) const {
    const int offset = static_cast<int>(threadIdx.x * 32 / sizeof(T));
    if (bias != nullptr && offset < count)
      asm volatile("prefetch.global.L1 [%0];" : : "l"(bias + first + offset));
  }

  __device__ void operator()(Chunk& values, int first) const {
    if (bias == nullptr) return;
    const bool whole = first + kChunkColumns <= columns;
#pragma unroll
    for (int i = 0; i < kChunkColumns / 2; i += 4) {
      const int column = first + column_in_chunk(i);
      float2 pair;
      if (whole) {
        const auto both = Pack<T, 2>::load_constant(bias + column);
        pair = {both[0], both[1]};
      } else {
        pair = {float(bias[min(column, columns - 1)]), float(bias[min(column + 1, columns - 1)])};
      }
      values[i] += pair.x, values[i + 1] += pair.y, values[i + 2] += pair.x, values[i + 3] += pair.y;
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
    destination.maps[plane] = make_tensor_map(planes[plane], kStoreRows);
  return destination;
}

template <class Out, int kPlanes>
class WarpWriter {
 public:
  __device__ WarpWriter(const Destination<kPlanes>& destination, uint32_t all_buffers)
      : destination_(destination),
        buffers_(all_buffers + threadIdx.x / kWarp * kStoreBuffers * kStoreBytes) {}

  template <int kCount, class Transform>
  __device__ void write(float (&totals)[kCount], int2 corner, const Transform& transform) {
    const int row = corner.x + static_cast<int>(threadIdx.x / kWarp) * kStoreRows;
    if (row >= destination_.rows) return;
#pragma unroll
    for (int first = 0; first < kCount; first += kChunkColumns / 2) {
      const int column = corner.y + 2 * first;
      if (column >= destination_.columns) break;
      Chunk values;
#pragma unroll
      for (int i = 0; i < kChunkColumns / 2; ++i) values[i] = totals[first + i];
      transform(values, column);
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
    if (lane == 0) hopper::wait_for_store_reads<kStoreBuffers - 1>();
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
    if (lane == 0) hopper::store_tile(destination_.maps[plane], row, column, buffer);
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

}  // namespace kbench::gemm
