// The persistent GEMM's way out. Each warp rounds a chunk at a time into shared memory and hands it to
// TMA, so it waits for no other warp and for no write to memory.
#pragma once

#include "common/launch.cuh"
#include "gemm/epilogues.cuh"
#include "tile/tma.cuh"
#include "tile/warp_matrix.cuh"
#include "tile/wgmma.cuh"

namespace kb::gemm {

// Rows and columns are the kernel's, so with swapped operands `data` holds the transpose.
//
// A tile's last chunk may be narrower than TMA's box. So a map has an axis along the tiles as well as one
// within each, where the store is cut off. A tile that the result's edge cuts has a map of its own.
template <int kBf16Parts>
struct Destination {
  void* data;  // of the first bf16 part
  int rows;
  int columns;
  int whole_tiles;                  // in a row of them
  bool has_maps;                    // only where rows are whole 16-byte words
  CUtensorMap maps[2][kBf16Parts];  // of whole tiles, and of the cut one
};

// Of `count` tiles, each `width` wide, from the column `first` on.
inline CUtensorMap make_store_map(const Matrix& out, bool swaps, int64_t first, int64_t width,
                                  int64_t count) {
  const int64_t pitch = out.row_pitch();
  const int64_t column_stride = swaps ? pitch : 1;
  const int box_columns = std::min<int>(kChunkColumns, kTileRowBytes / size_of(out.dtype));
  TensorMapSpec spec{.data = static_cast<const char*>(out.data) + bytes_of(out.dtype, first * column_stride),
                     .dtype = out.dtype,
                     .extents = {out.count, count, out.rows, width},
                     .strides = {out.rows * pitch, width * column_stride, pitch, 1},
                     .box = {1, 1, kChunkRows, box_columns},
                     .swizzle_bytes = static_cast<int>(bytes_of(out.dtype, box_columns))};
  if (swaps) {
    spec.extents = {out.count, count, width, out.columns};
    spec.box = {1, 1, static_cast<int>(std::min<int64_t>(width, kChunkColumns)), kChunkRows};
    spec.swizzle_bytes = size_of(out.dtype) == 1 ? 0 : static_cast<int>(bytes_of(out.dtype, kChunkRows));
  }
  return make_tensor_map(spec);
}

template <int kBf16Parts>
Destination<kBf16Parts> make_destination(const std::array<Matrix, kBf16Parts>& bf16_parts,
                                         const TilePlan& plan) {
  const Matrix& first = bf16_parts[0];
  const auto columns = static_cast<int>(plan.swaps ? first.rows : first.columns);
  const int whole_tiles = columns / plan.columns;
  const int rest = columns % plan.columns;
  Destination<kBf16Parts> destination{const_cast<void*>(first.data),
                                      static_cast<int>(plan.swaps ? first.columns : first.rows),
                                      columns,
                                      whole_tiles,
                                      bytes_of(first.dtype, first.columns) % 16 == 0,
                                      {}};
  for (int bf16_part = 0; destination.has_maps && bf16_part < kBf16Parts; ++bf16_part) {
    if (whole_tiles > 0)
      destination.maps[0][bf16_part] =
          make_store_map(bf16_parts[bf16_part], plan.swaps, 0, plan.columns, whole_tiles);
    if (rest > 0)
      destination.maps[1][bf16_part] =
          make_store_map(bf16_parts[bf16_part], plan.swaps, columns - rest, rest, 1);
  }
  return destination;
}

template <class Out, int kBf16Parts, bool kIsGrouped>
class WarpWriter {
 public:
  __device__ WarpWriter(const Destination<kBf16Parts>& destination, const TilePlan& plan, uint32_t shared,
                        int warp)
      : destination_(destination),
        plan_(plan),
        buffers_(shared + plan.store_offset() + warp * plan.store_buffers * kStoreBytes) {}

  // The row of `position` is this warp's in the result, and its column is in tiles.
  __device__ void start_tile(Corner position, int rows_left) {
    rows_left_ = rows_left;
    const bool is_cut = position.column >= destination_.whole_tiles;
    maps_ = destination_.maps[is_cut ? 1 : 0];
    tile_ = {position.row, is_cut ? 0 : position.column, position.matrix};
    first_column_ = position.column * plan_.columns;
    if (destination_.has_maps && first_column_ < destination_.columns) hopper::prefetch_map(*maps_);
  }

  // The chunk at `row` and `column` from there.
  template <class Accumulator>
  __device__ __forceinline__ void write(Accumulator (&values)[kChunkAccumulators], int row, int column) {
#pragma unroll
    for (int part = 0; part < kChunkColumns; part += kBufferColumns) {
#pragma unroll
      for (int bf16_part = 0; bf16_part < kBf16Parts; ++bf16_part) {
        const uint32_t buffer = take_buffer();
        if constexpr (sizeof(Out) == 2) {
          fill_by_matrices<false>(
              values, [&](int first) { return buffer + offset_of(lane() % 16, first + lane() / 16 * 8); });
        } else {
          fill_by_pairs(buffer, values + part / 2);
        }
        publish();
        if (kIsGrouped && rows_left_ - row < kChunkRows) {
          copy_end_of_group(buffer, row, column + part);
        } else if (!kIsGrouped && kBf16Parts == 1 && !destination_.has_maps) {
          copy_by_hand(buffer, row, column + part);
        } else if (hopper::elect_one()) {
          hopper::store_tile(maps_[bf16_part], {column + part, tile_.row + row, tile_.column, tile_.matrix},
                             buffer);
        }
      }
    }
  }

  __device__ __forceinline__ void write_transposed(Chunk& values, int row, int column) {
    const uint32_t buffer = take_buffer();
    if constexpr (sizeof(Out) == 1) {
#pragma unroll
      for (int i = 0; i < kChunkAccumulators; i += 4) {
        const uint32_t address = buffer + (2 * i + lane() / 4) * kChunkRows + transposed_row();
        *reinterpret_cast<uint32_t*>(element_at(address)) = transpose_to_e4m3(values + i);
      }
    } else {
      // A column becomes two 16-byte words, which the swizzle exchanges in every other four columns.
      const unsigned own_column = lane() / 16 * 8 + lane() % 8;
      const unsigned word = (lane() / 8 ^ own_column / 4) % 2;
      fill_by_matrices<true>(values,
                             [&](int first) { return buffer + (first + own_column) * 32 + word * 16; });
    }
    publish();
    if (hopper::elect_one())
      hopper::store_tile(*maps_, {tile_.row + row, column, tile_.column, tile_.matrix}, buffer);
  }

  __device__ void finish() const { hopper::wait_for_store_reads<0>(); }

 private:
  static constexpr int kBufferColumns = std::min<int>(kChunkColumns, kTileRowBytes / sizeof(Out));

  __device__ static unsigned lane() { return threadIdx.x % kWarp; }

  __device__ static Out* element_at(uint32_t address) {
    return static_cast<Out*>(__cvta_shared_to_generic(address));
  }

  // TMA's swizzle, over rows of 128 or 64 bytes.
  __device__ static uint32_t offset_of(unsigned row, unsigned column) {
    constexpr unsigned kRowBytes = kBufferColumns * sizeof(Out);
    return row * kRowBytes + (column * sizeof(Out) ^ row * kRowBytes / 128 * 16 % kRowBytes);
  }

  __device__ uint32_t take_buffer() {
    if (plan_.store_buffers == 1) hopper::wait_for_store_reads<0>();
    if (plan_.store_buffers == 2) hopper::wait_for_store_reads<1>();
    hopper::wait_for_store_reads<3>();
    __syncwarp();
    return buffers_ + (stores_++ & (plan_.store_buffers - 1)) * kStoreBytes;
  }

  __device__ static void publish() {
    hopper::publish_shared_writes();
    __syncwarp();
  }

  // 16 columns at a time, to this lane's `row_address` for them. Leaves in `values` what rounding lost.
  template <bool kTransposed, class RowAddress>
  __device__ __forceinline__ static void fill_by_matrices(Chunk& values, const RowAddress& row_address) {
#pragma unroll
    for (int i = 0; i < kChunkAccumulators; i += 8) {
      uint32_t pairs[4];
#pragma unroll
      for (int p = 0; p < 4; ++p) pairs[p] = take_pair<Out>(values[i + 2 * p], values[i + 2 * p + 1]);
      hopper::store_matrices<kTransposed>(row_address(2 * i), pairs);
    }
  }

  template <class Accumulator>
  __device__ __forceinline__ static void fill_by_pairs(uint32_t buffer, const Accumulator* values) {
#pragma unroll
    for (int i = 0; i < kBufferColumns / 2; i += 2) {
      const unsigned row = lane() / 4 + i / 2 % 2 * 8;
      const unsigned column = i / 4 * 8 + lane() % 4 * 2;
      Out* target = element_at(buffer + offset_of(row, column));
      if constexpr (std::is_same_v<Out, int>) {
        *reinterpret_cast<int2*>(target) = {values[i], values[i + 1]};
      } else {
        Pack<Out, 2>::from({values[i], values[i + 1]}).store(target);
      }
    }
  }

  __device__ void copy_by_hand(uint32_t buffer, int row, int column) const {
    const int rows = min(kChunkRows, rows_left_ - row);
    const int width = min(plan_.columns, destination_.columns - first_column_) - column;
    Out* target = static_cast<Out*>(destination_.data) +
                  (int64_t{tile_.matrix} * destination_.rows + tile_.row + row) * destination_.columns +
                  first_column_ + column;
#pragma unroll 1
    for (unsigned i = lane(); i < rows * kBufferColumns; i += kWarp) {
      if (static_cast<int>(i % kBufferColumns) < width)
        target[int64_t{i / kBufferColumns} * destination_.columns + i % kBufferColumns] =
            *element_at(buffer + offset_of(i / kBufferColumns, i % kBufferColumns));
    }
  }

  // TMA would store the whole chunk, over the next group's rows. Rows are whole 16-byte words.
  __device__ void copy_end_of_group(uint32_t buffer, int row, int column) const {
    constexpr int kWordColumns = 16 / sizeof(Out);
    constexpr int kRowWords = kBufferColumns / kWordColumns;
    const auto own_column = static_cast<int>(lane() % kRowWords * kWordColumns);
    Out* target = static_cast<Out*>(destination_.data) + first_column_ + column + own_column;
    if (column + own_column < min(plan_.columns, destination_.columns - first_column_)) {
#pragma unroll 1
      for (auto i = static_cast<int>(lane() / kRowWords); row + i < rows_left_; i += kWarp / kRowWords) {
        *reinterpret_cast<uint4*>(target + int64_t{tile_.row + row + i} * destination_.columns) =
            load_shared_word(buffer + offset_of(i, own_column));
      }
    }
    __syncwarp();
    hopper::skip_store();
  }

  const Destination<kBf16Parts>& destination_;
  const TilePlan& plan_;
  uint32_t buffers_;
  uint32_t stores_ = 0;
  const CUtensorMap* maps_ = nullptr;
  Corner tile_{};  // its column is an index along the map's tiles
  int first_column_ = 0;
  int rows_left_ = 0;
};

}  // namespace kb::gemm
