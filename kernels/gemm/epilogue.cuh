// The persistent product's way out. Each warp rounds 16 rows by 64 columns at a time into shared memory and
// hands them to TMA, so it waits for no other warp and for no write to memory.
#pragma once

#include "common/launch.cuh"
#include "common/tma.cuh"
#include "common/warp_matrix.cuh"
#include "common/wgmma.cuh"
#include "gemm/tiles.h"

namespace kb::gemm {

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

// For integer sums.
struct KeepSums {
  struct Loaded {};

  __device__ Loaded load(int /*first*/) const { return {}; }
  __device__ void operator()(int (& /*values*/)[kChunkColumns / 2], int /*first*/, Loaded /*none*/) const {}
};

template <int kPlanes>
struct Destination {
  CUtensorMap maps[kPlanes];
  void* data;     // of the first plane
  bool has_maps;  // only for 16-bit results, in rows of whole 16-byte words
  int rows;
  int columns;
};

template <int kPlanes>
Destination<kPlanes> make_destination(const std::array<Matrix, kPlanes>& planes) {
  Destination<kPlanes> destination{{},
                                   const_cast<void*>(planes[0].data),
                                   size_of(planes[0].dtype) == 2 && planes[0].columns % 8 == 0,
                                   static_cast<int>(planes[0].rows),
                                   static_cast<int>(planes[0].columns)};
  for (int plane = 0; destination.has_maps && plane < kPlanes; ++plane)
    destination.maps[plane] = make_batch_map(planes[plane], kStoreRows);
  return destination;
}

template <class Out, int kPlanes, int kStoreBuffers>
class WarpWriter {
 public:
  __device__ WarpWriter(const Destination<kPlanes>& destination, int warp, uint32_t all_buffers)
      : destination_(destination), buffers_(all_buffers + warp * kStoreBuffers * kStoreBytes) {}

  // `own_chunks` has a bit for each chunk that this block is to write.
  template <class Sum, int kCount, class Transform>
  __device__ void write(Sum (&totals)[kCount], Corner corner, const Transform& transform,
                        const typename Transform::Loaded* loaded, unsigned own_chunks) {
#pragma unroll
    for (int first = 0; first < kCount; first += kChunkColumns / 2) {
      const int column = corner.column + 2 * first;
      if (column >= destination_.columns) break;
      if ((own_chunks >> (2 * first / kChunkColumns) & 1) == 0) continue;
      Sum values[kChunkColumns / 2];
#pragma unroll
      for (int i = 0; i < kChunkColumns / 2; ++i) values[i] = first + i < kCount ? totals[first + i] : 0;
      transform(values, column, loaded[2 * first / kChunkColumns]);
      const Corner own{corner.row, column, corner.matrix};
      const int width = min(2 * (kCount - first), kChunkColumns);
      if constexpr (sizeof(Out) == 4) {
        write_from_registers(values, own, width);
      } else {
#pragma unroll
        for (int plane = 0; plane < kPlanes; ++plane) write_plane(values, plane, own, width);
      }
    }
  }

  __device__ void finish() const { hopper::wait_for_store_reads<0>(); }

 private:
  __device__ Out* address(Corner corner, int row, int column) const {
    return static_cast<Out*>(destination_.data) +
           (int64_t{corner.matrix} * destination_.rows + corner.row + row) * destination_.columns +
           corner.column + column;
  }

  // Of 32-bit results, four lanes already hold a whole sector.
  __device__ void write_from_registers(const Out (&values)[kChunkColumns / 2], Corner corner,
                                       int width) const {
    using Pair = std::conditional_t<std::is_same_v<Out, int>, int2, float2>;
    const auto lane = static_cast<int>(threadIdx.x % kWarp);
    const int lane_column = lane % 4 * 2;
    const int columns_left = destination_.columns - corner.column - lane_column;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = lane / 4 + 8 * half;
      if (corner.row + row >= destination_.rows) break;
      Out* target = address(corner, row, lane_column);
#pragma unroll
      for (int column = 0; column < width; column += 8) {
        const Pair pair{values[column / 2 + 2 * half], values[column / 2 + 2 * half + 1]};
        if (column >= columns_left) continue;
        if (destination_.columns % 2 == 0) {
          *reinterpret_cast<Pair*>(target + column) = pair;
        } else {
          target[column] = pair.x;
          if (column + 1 < columns_left) target[column + 1] = pair.y;
        }
      }
    }
  }

  // Leaves in `values` what rounding lost, for the next plane.
  __device__ void write_plane(Chunk& values, int plane, Corner corner, int width) {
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
    if (kPlanes == 1 && !destination_.has_maps) return copy_by_hand<Out>(buffer, corner, width);
    if (width < kChunkColumns) return copy_by_hand<uint4>(buffer, corner, width);
    if (hopper::elect_one()) hopper::store_tile(destination_.maps[plane], corner, buffer);
  }

  // For what TMA cannot store: unaligned rows, and a tile's last chunk where that is narrower.
  template <class Word>
  __device__ void copy_by_hand(uint32_t buffer, Corner corner, int width) const {
    constexpr int kPerWord = sizeof(Word) / sizeof(Out);  // NOLINT(bugprone-sizeof-expression): may be 1
    const auto* tile = static_cast<const char*>(__cvta_shared_to_generic(buffer));
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x % kWarp) * kPerWord; i < kStoreRows * width;
         i += kWarp * kPerWord) {
      const int r = i / width;
      const int c = i % width;
      if (corner.row + r >= destination_.rows || corner.column + c >= destination_.columns) continue;
      *reinterpret_cast<Word*>(address(corner, r, c)) =
          *reinterpret_cast<const Word*>(tile + hopper::swizzled_offset(r, c / 8) + c % 8 * sizeof(Out));
    }
  }

  const Destination<kPlanes>& destination_;
  uint32_t buffers_;
  uint32_t next_buffer_ = 0;
};

}  // namespace kb::gemm
