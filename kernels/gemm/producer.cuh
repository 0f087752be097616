// The loads of the persistent GEMM: a warp for each operand keeps the ring of stages full through TMA.
// With small tiles its instructions bound the kernel, so the loop holds no more than it must.
#pragma once

#include "gemm/params.cuh"

namespace kb::gemm {

template <class Kind, class Epilogue>
class Producer {
 public:
  // `operand` is 0 for a, and 1 for b.
  __device__ Producer(const GemmParams<Kind, Epilogue>& params, const SharedMemory& shared,
                      const typename Kind::Walk& walk, int operand)
      : params_(params),
        shared_(shared),
        pipeline_(shared.pipeline(params.plan)),
        walk_(walk),
        operand_(operand),
        feed_(params.feeds[operand]),
        turn_(operand == 0 ? walk.column_in_cell() : walk.row_in_cell()),
        ranks_(feed_.ranks << (operand == 0 ? walk.rank() - walk.column_in_cell() : walk.column_in_cell())),
        own_(params.own_k_blocks(walk)),
        corner_(kIsGrouped && walk.done() ? Corner{} : walk.tile().corner) {}

  // By one thread.
  __device__ __forceinline__ void run() {
    if (kIsGrouped && walk_.done()) return;
    while (true) {
      // Small terms first: the tensor cores truncate, by more the larger the accumulators already are.
#pragma unroll 1
      for (int term = 0; term < 2 * Kind::kBf16Parts - 1; ++term)
        load_tile(params_.maps[operand_][Kind::kBf16Parts > 1 && term == operand_ ? 1 : 0]);
      walk_.advance();
      if (walk_.done()) break;
      corner_ = walk_.tile().corner;
    }
    // The block must outlast the others' signals to it.
    for (int i = 0; params_.plan.multicast_size() > 1 && i < params_.plan.stages; ++i, pipeline_.advance())
      pipeline_.wait_until_empty();
  }

 private:
  static constexpr bool kIsGrouped = Kind::kTraits.is_grouped;

  __device__ __forceinline__ void load_tile(const CUtensorMap& map) {
    constexpr int kKBlockDepth = kTileRowBytes / sizeof(typename Kind::In);
    const int row = operand_ == 0 ? corner_.row : corner_.column;
    const bool is_transposed =
        Kind::kTransposed == Transposed::both || (Kind::kTransposed == Transposed::b && operand_ == 1);
    // Workspace splits are the matrices of the result, and of no operand.
    const int split = params_.plan.workspace_splits > 1 ? corner_.matrix : 0;
    const int matrix = kIsGrouped && operand_ == 0 ? 0 : corner_.matrix - split;
    const int first_k_block = own_.first + split * params_.k_blocks;
    const ScaleFeed scales = Kind::kTraits.scales_k_blocks ? scale_feed() : ScaleFeed{};
    __builtin_assume(own_.count > 0);
#pragma unroll 1
    for (int k_block = first_k_block; k_block < first_k_block + own_.count; ++k_block, pipeline_.advance()) {
      const uint32_t target = shared_.stages + feed_.offset + pipeline_.stage() * params_.stage_bytes;
      const hopper::Barrier full = pipeline_.full();
      pipeline_.wait_until_empty();
      full.arrive_expecting(feed_.bytes + scales.bytes);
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
          load(target + offset, {k_block * kKBlockDepth, row + offset / kTileRowBytes, matrix});
      } else {
        load(target, {row, k_block * kKBlockDepth, matrix});
      }
      if constexpr (Kind::kTraits.scales_k_blocks) {
        hopper::load_bytes(scales.target + pipeline_.stage() * params_.plan.stage_scale_bytes,
                           scales.source + k_block * scales.pitch, scales.bytes, full);
      }
    }
  }

  // This operand's scales of the current tile.
  struct ScaleFeed {
    const float* source;  // for the first k-block of K
    int64_t pitch;
    uint32_t target;  // in the first stage
    int bytes;
  };

  // A tile past an edge gets the last scales.
  __device__ ScaleFeed scale_feed() const {
    const PreparedScales& scales = params_.extras.scales;
    if (operand_ == 1) {
      const int block = min(corner_.column, params_.out.columns - 1) / kScaleBlock;
      return {scales.of_b_at(corner_.matrix, block), kScalesOfAWord, shared_.scales, kScaleWordBytes};
    }
    return {scales.of_a + (min(corner_.row, params_.out.rows - 1) & -kScalesOfAWord), scales.pitch_of_a,
            shared_.scales + kScaleWordBytes, scale_bytes_of_a(params_.plan.rows)};
  }

  const GemmParams<Kind, Epilogue>& params_;
  const SharedMemory& shared_;
  tile::Pipeline pipeline_;
  typename Kind::Walk walk_;
  int operand_;
  Feed feed_;
  int turn_;  // it multicasts the k-blocks that leave this remainder
  uint16_t ranks_;
  KBlocks own_;
  Corner corner_;
};

}  // namespace kb::gemm
