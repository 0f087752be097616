// A warpgroup's tiles of 64 rows in registers, and its MMAs on them.
#pragma once

#include "tile/shared_tile.cuh"
#include "tile/warp_matrix.cuh"

namespace kb::tile {

// A thread holds parts of two rows, which it shares with the three other lanes of its quad.
constexpr int kRowsPerThread = 2;
using RowValues = float[kRowsPerThread];

template <class Combine>
__device__ float reduce_row(float part, const Combine& combine) {
  return reduce_lanes<0, 1>(part, combine);
}

// The left operand of an MMA.
template <class T, int kColumns>
struct RegisterOperand {
  uint32_t words[kColumns / 4];
};

template <int kColumns>
struct RegisterTile {
  static constexpr int kCount = kColumns / 2;

  float values[kCount];

  // values[i] lies in the thread's row own_row(i), which is the tile's row(own_row(i)).
  __device__ static constexpr int own_row(int i) { return i / 2 % 2; }
  __device__ static int row(int own) {
    return static_cast<int>(threadIdx.x % hopper::kWarpgroupThreads / kWarp * 16 + threadIdx.x % kWarp / 4) +
           8 * own;
  }
  __device__ static int column(int i) { return i / 4 * 8 + i % 2 + static_cast<int>(threadIdx.x % 4 * 2); }

  // Calls use(value, own row) for each of the thread's values.
  template <class Use>
  __device__ __forceinline__ void for_values(const Use& use) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) use(values[i], own_row(i));
  }

  // These fill the columns before an edge, or from it on. Each of the thread's rows has its own edge.
  __device__ __forceinline__ void fill_before(const int (&edges)[kRowsPerThread], float fill) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = lies_before(i, edges[own_row(i)]) ? fill : values[i];
  }
  __device__ __forceinline__ void fill_from(const int (&edges)[kRowsPerThread], float fill) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = lies_before(i, edges[own_row(i)]) ? values[i] : fill;
  }

  template <class T>
  __device__ __forceinline__ RegisterOperand<T, kColumns> rounded() const {
    RegisterOperand<T, kColumns> operand;
#pragma unroll
    for (int i = 0; i < kCount; i += 2)
      operand.words[i / 2] = Pack<T, 2>::from({values[i], values[i + 1]}).words[0];
    return operand;
  }

  // Keeps the compiler from moving uses of the tile across this point, such as a wait for its MMA.
  __device__ __forceinline__ void pin() { hopper::pin<kCount>(values); }

 private:
  // Counted from the thread's first column, the left side is a constant.
  __device__ static bool lies_before(int i, int edge) { return column(i) - column(0) < edge - column(0); }
};

// Starts result = a * b^T as one group, on the 64 rows of `a` from `first_row`.
template <class T, int kRows, int kColumns, int kDepth>
__device__ __forceinline__ void start_multiply(RegisterTile<kColumns>& result, SharedTile<T, kRows, kDepth> a,
                                               int first_row, SharedTile<T, kColumns, kDepth> b) {
  hopper::open_wgmma_group();
#pragma unroll
  for (int k = 0; k < kDepth; k += 32 / int{sizeof(T)}) {
    hopper::Wgmma<kColumns>::template add<T, hopper::Transposed::neither>(
        result.values, a.k_major(first_row, k), b.k_major(0, k), k > 0);
  }
  hopper::commit_wgmma_group();
}

// The same product by mma.sync, which is slower but lets one warp of the four make its own rows.
template <class T, int kRows, int kColumns, int kDepth>
__device__ __forceinline__ void multiply_in_warp(RegisterTile<kColumns>& result,
                                                 SharedTile<T, kRows, kDepth> a, int first_row,
                                                 SharedTile<T, kColumns, kDepth> b) {
  const unsigned lane = threadIdx.x % kWarp;
  const unsigned own_row = first_row + threadIdx.x % hopper::kWarpgroupThreads / kWarp * 16 + lane % 16;
  result = {};
#pragma unroll 1
  for (unsigned k = 0; k < kDepth; k += 16) {
    uint32_t left[4];
    load_matrices<false>(left, a.address_of(own_row, k + lane / 16 * 8));
    const uint32_t first_columns = b.address_of(lane / 16 * 8 + lane % 8, k + lane / 8 % 2 * 8);
#pragma unroll
    for (int column = 0; column < kColumns; column += 16) {
      uint32_t right[4];
      load_matrices<false>(right, first_columns + column * kTileRowBytes);
      multiply_add<T>(result.values + column / 2, left, right);
      multiply_add<T>(result.values + column / 2 + 4, left, right + 2);
    }
  }
}

// Starts result += a * b as one group. Both tiles of registers are in use until it is waited for.
template <class T, int kColumns, int kDepth>
__device__ __forceinline__ void start_multiply_add(RegisterTile<kColumns>& result,
                                                   RegisterOperand<T, kDepth>& a,
                                                   SharedTile<T, kDepth, kColumns> b) {
  result.pin();
  hopper::pin<kDepth / 4>(a.words);
  hopper::open_wgmma_group();
#pragma unroll
  for (int k = 0; k < kDepth; k += 16) {
    hopper::WgmmaFromRegisters<kColumns>::template add_transposed<T>(result.values, a.words + k / 4,
                                                                     b.mn_major(k));
  }
  hopper::commit_wgmma_group();
}

// What a warp needs to turn its 16 rows into whole 128-byte lines.
template <class T>
using StagingTile = SharedTile<T, 16, kTileRowBytes / sizeof(T)>;

// Calls store(row, column, word) for each 16 bytes of the warp's rows, with neighbouring lanes along a row.
template <class T, int kColumns, class Store>
__device__ __forceinline__ void store_by_lines(const RegisterOperand<T, kColumns>& tile,
                                               StagingTile<T> staging, const Store& store) {
  constexpr int kPanelColumns = StagingTile<T>::kColumns;
  const unsigned lane = threadIdx.x % kWarp;
  const int first_row = static_cast<int>(threadIdx.x % hopper::kWarpgroupThreads / kWarp * 16);
#pragma unroll
  for (int first_column = 0; first_column < kColumns; first_column += kPanelColumns) {
    __syncwarp();
#pragma unroll
    for (int column = 0; column < kPanelColumns; column += 16) {
      const uint32_t* words = tile.words + (first_column + column) / 4;
      hopper::store_matrices<false>(staging.address_of(lane % 16, column + lane / 16 * 8),
                                    {words[0], words[1], words[2], words[3]});
    }
    __syncwarp();
#pragma unroll
    for (int rows = 0; rows < 16; rows += 4) {
      const auto row = static_cast<int>(rows + lane / 8);
      const auto column = static_cast<int>(lane % 8 * 8);
      store(first_row + row, first_column + column, load_shared_word(staging.address_of(row, column)));
    }
  }
}

}  // namespace kb::tile
