// The loads of the persistent GEMM: a warp for each operand keeps the ring of stages full through TMA.
// With small tiles its instructions bound the kernel, so the loop holds no more than it must.
#pragma once

#include "gemm/params.cuh"

namespace kb::gemm {

template <class Kind, class Epilogue>
class Producer {
 public:
  // `operand` is 0 for a, and 1 for b.
  __device__ Producer(const GemmParams<Kind, Epilogue>& params, const Pipeline& pipeline,
                      const TileWalk& walk, int operand)
      : params_(params),
        pipeline_(pipeline),
        walk_(walk),
        operand_(operand),
        feed_(params.feeds[operand]),
        turn_(operand == 0 ? walk.column_in_cell() : walk.row_in_cell()),
        ranks_(feed_.ranks << (operand == 0 ? walk.rank() - walk.column_in_cell() : walk.column_in_cell())),
        own_(params.own_k_blocks(walk)),
        corner_(walk.corner(walk.position())) {}

  // By one thread.
  __device__ __forceinline__ void run() {
    while (true) {
      // Small terms first: the tensor cores truncate, by more the larger the accumulators already are.
#pragma unroll 1
      for (int term = 0; term < 2 * Kind::kBf16Parts - 1; ++term)
        load_tile(params_.maps[operand_][Kind::kBf16Parts > 1 && term == operand_ ? 1 : 0]);
      walk_.advance();
      if (walk_.done()) break;
      corner_ = walk_.corner(walk_.position());
    }
    // The block must outlast the others' signals to it.
    for (int i = 0; params_.plan.multicast_size() > 1 && i < params_.plan.stages;
         ++i, cursor_.advance(params_.plan.stages))
      pipeline_.empty[cursor_.stage].wait(cursor_.parity);
  }

 private:
  __device__ __forceinline__ void load_tile(const CUtensorMap& map) {
    constexpr int kKBlockDepth = kTileRowBytes / sizeof(typename Kind::In);
    const int row = operand_ == 0 ? corner_.row : corner_.column;
    const bool is_transposed =
        Kind::kTransposed == Transposed::both || (Kind::kTransposed == Transposed::b && operand_ == 1);
    // Workspace splits are the matrices of the result, and of no operand.
    const int split = params_.plan.workspace_splits > 1 ? corner_.matrix : 0;
    const int matrix = corner_.matrix - split;
    const int first_k_block = own_.first + split * params_.k_blocks;
    __builtin_assume(own_.count > 0);
#pragma unroll 1
    for (int k_block = first_k_block; k_block < first_k_block + own_.count;
         ++k_block, cursor_.advance(params_.plan.stages)) {
      const uint32_t tile = pipeline_.stages + feed_.offset + cursor_.stage * params_.stage_bytes;
      const hopper::Barrier full = pipeline_.full[cursor_.stage];
      pipeline_.empty[cursor_.stage].wait(cursor_.parity);
      full.arrive_expecting(feed_.bytes);
      const auto load = [&](uint32_t box, Corner first) {
        if (feed_.multicast_size == 1) {
          hopper::load_tile(box, map, first, full);
        } else if ((k_block & (feed_.multicast_size - 1)) == turn_) {
          hopper::multicast_tile(box, map, first, full, ranks_);
        }
      };
      if (is_transposed) {
#pragma unroll 1
        for (int offset = 0; offset < feed_.bytes; offset += hopper::kWgmmaTileBytes)
          load(tile + offset, {k_block * kKBlockDepth, row + offset / kTileRowBytes, matrix});
      } else {
        load(tile, {row, k_block * kKBlockDepth, matrix});
      }
    }
  }

  const GemmParams<Kind, Epilogue>& params_;
  const Pipeline& pipeline_;
  TileWalk walk_;
  int operand_;
  Feed feed_;
  int turn_;  // it multicasts the k-blocks that leave this remainder
  uint16_t ranks_;
  KBlocks own_;
  Corner corner_;
  hopper::RingCursor cursor_{0, 1};
};

}  // namespace kb::gemm
