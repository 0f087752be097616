// The loads of the persistent product: a warp for each operand keeps the ring of stages full through TMA.
// With small tiles its instructions bound the kernel, so the loop holds no more than it must.
#pragma once

#include "gemm/params.cuh"

namespace kb::gemm {

template <class Kind, class Transform>
class Producer {
 public:
  // `operand` is 0 for a, and 1 for b.
  __device__ Producer(const Product<Kind, Transform>& product, const Pipeline& pipeline, const TileWalk& walk,
                      int operand)
      : product_(product),
        pipeline_(pipeline),
        walk_(walk),
        operand_(operand),
        feed_(product.feeds[operand]),
        turn_(operand == 0 ? walk.column_in_cell() : walk.row_in_cell()),
        ranks_(feed_.ranks << (operand == 0 ? walk.rank() - walk.column_in_cell() : walk.column_in_cell())),
        own_(product.own_slices(walk)),
        corner_(walk.corner(walk.position())) {}

  // By one thread.
  __device__ __forceinline__ void run() {
    while (true) {
      // Small terms first: the tensor cores truncate, by more the larger the sums already are.
#pragma unroll 1
      for (int term = 0; term < 2 * Kind::kPlanes - 1; ++term)
        load_tile(product_.maps[operand_][Kind::kPlanes > 1 && term == operand_ ? 1 : 0]);
      walk_.advance();
      if (walk_.done()) break;
      corner_ = walk_.corner(walk_.position());
    }
    // The block must outlast the others' signals to it.
    for (int i = 0; product_.plan.sharing() > 1 && i < product_.plan.stages;
         ++i, cursor_.advance(product_.plan.stages))
      pipeline_.drained[cursor_.stage].wait(cursor_.parity);
  }

 private:
  __device__ __forceinline__ void load_tile(const CUtensorMap& map) {
    constexpr int kSliceDepth = kTileRowBytes / sizeof(typename Kind::In);
    const int row = operand_ == 0 ? corner_.row : corner_.column;
    const bool is_transposed =
        Kind::kTransposed == Transposed::both || (Kind::kTransposed == Transposed::b && operand_ == 1);
    // Parts are the matrices of the result, and of no operand.
    const int part = product_.plan.parts > 1 ? corner_.matrix : 0;
    const int matrix = corner_.matrix - part;
    const int first_slice = own_.first + part * product_.slices;
    __builtin_assume(own_.count > 0);
#pragma unroll 1
    for (int slice = first_slice; slice < first_slice + own_.count;
         ++slice, cursor_.advance(product_.plan.stages)) {
      const uint32_t tile = pipeline_.stages + feed_.offset + cursor_.stage * product_.stage_bytes;
      const hopper::Barrier filled = pipeline_.filled[cursor_.stage];
      pipeline_.drained[cursor_.stage].wait(cursor_.parity);
      filled.arrive_expecting(feed_.bytes);
      const auto load = [&](uint32_t box, Corner first) {
        if (feed_.sharing == 1) {
          hopper::load_tile(box, map, first, filled);
        } else if ((slice & (feed_.sharing - 1)) == turn_) {
          hopper::multicast_tile(box, map, first, filled, ranks_);
        }
      };
      if (is_transposed) {
#pragma unroll 1
        for (int offset = 0; offset < feed_.bytes; offset += hopper::kStripBytes)
          load(tile + offset, {slice * kSliceDepth, row + offset / kTileRowBytes, matrix});
      } else {
        load(tile, {row, slice * kSliceDepth, matrix});
      }
    }
  }

  const Product<Kind, Transform>& product_;
  const Pipeline& pipeline_;
  TileWalk walk_;
  int operand_;
  Feed feed_;
  int turn_;  // it multicasts the slices that leave this remainder
  uint16_t ranks_;
  Slices own_;
  Corner corner_;
  hopper::RingCursor cursor_{0, 1};
};

}  // namespace kb::gemm
