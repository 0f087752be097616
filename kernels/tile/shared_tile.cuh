// Tiles in shared memory, laid out as TMA writes them and as WGMMA reads them.
#pragma once

#include "tile/tma.cuh"
#include "tile/wgmma.cuh"

namespace kb::tile {

// Where a tile starts in a tensor of (batch, rows, heads, columns), of which it covers all the columns.
struct HeadCorner {
  int batch;
  int row;
  int head;
};

// A tile is a run of panels. Each has all the rows, and 128 bytes of each with the 128-byte swizzle.
template <class T, int kTileRows, int kTileColumns>
struct SharedTile {
  using Element = T;
  static constexpr int kRows = kTileRows;
  static constexpr int kColumns = kTileColumns;
  static constexpr int kPanelColumns = kTileRowBytes / sizeof(T);
  static constexpr int kPanelBytes = kRows * kTileRowBytes;
  static constexpr int kBytes = kColumns / kPanelColumns * kPanelBytes;
  static_assert(kColumns % kPanelColumns == 0 && kPanelBytes % hopper::kSwizzleAlignment == 0);

  uint32_t address;  // a multiple of kSwizzleAlignment

  // For load(), of a row-major tensor. Rows and columns past its extents load as zeros.
  static CUtensorMap map_of(const void* data, int64_t batch, int64_t rows, int64_t heads, int64_t columns) {
    return make_tensor_map({.data = data,
                            .dtype = dtype_of<T>(),
                            .extents = {batch, rows, heads, columns},
                            .box = {1, kRows, 1, kPanelColumns},
                            .swizzle_bytes = kTileRowBytes});
  }

  // By one thread. kBytes arrive on the barrier.
  __device__ void load(const CUtensorMap& map, HeadCorner corner, hopper::Barrier barrier) const {
#pragma unroll
    for (int panel = 0; panel < kColumns / kPanelColumns; ++panel) {
      hopper::load_tile(address + panel * kPanelBytes, map,
                        int4{panel * kPanelColumns, corner.head, corner.row, corner.batch}, barrier);
    }
  }

  // Of the 16 bytes that start at this element.
  __device__ uint32_t address_of(uint32_t row, uint32_t column) const {
    const uint32_t word = column % kPanelColumns * sizeof(T) / 16;
    return address + column / kPanelColumns * kPanelBytes + row * kTileRowBytes + (word ^ row % 8) * 16;
  }

  // WGMMA's descriptor of an operand that has K along its rows, from a row that is a multiple of 8.
  __device__ uint64_t k_major(uint32_t row, int column) const {
    const int offset = column / kPanelColumns * kPanelBytes + column % kPanelColumns * int{sizeof(T)};
    return hopper::describe_tile(address + row * kTileRowBytes) + offset / 16;
  }

  // And of one that has K down its columns.
  __device__ uint64_t mn_major(int row) const {
    return hopper::describe_tile(address, true, kPanelBytes) + row * kTileRowBytes / 16;
  }
};

}  // namespace kb::tile
