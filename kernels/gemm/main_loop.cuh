// A warpgroup's MMAs over one tile. wgmma's width is part of the instruction, so there is a loop for each
// width. They all work on the front of the same registers, and share the rest of the kernel.
#pragma once

#include "gemm/params.cuh"

namespace kb::gemm {

// Calls `use` with std::integral_constant<int, columns>, found by bisection.
template <int kMin, int kMax, int kStep, class Use>
__device__ __forceinline__ void with_width(int columns, const Use& use) {
  if constexpr (kMin == kMax) {
    use(std::integral_constant<int, kMin>{});
  } else {
    constexpr int kMiddle = kMin + (kMax - kMin) / kStep / 2 * kStep;
    if (columns <= kMiddle) return with_width<kMin, kMiddle, kStep>(columns, use);
    with_width<kMiddle + kStep, kMax, kStep>(columns, use);
  }
}

template <class Kind>
class MainLoop {
 public:
  __device__ MainLoop(const TilePlan& plan, int stage_bytes, const Pipeline& pipeline, int first_wgmma_tile,
                      int k_blocks)
      : plan_(plan),
        stage_bytes_(stage_bytes),
        full_(pipeline.full),
        hands_back_(told_block() < plan.multicast_size()),
        empty_(plan.multicast_size() > 1 && hands_back_ ? pipeline.empty.of_block(told_block())
                                                        : pipeline.empty),
        a_tile_(pipeline.stages + first_wgmma_tile * hopper::kWgmmaTileBytes),
        b_tile_(pipeline.stages + plan.rows * kTileRowBytes),
        k_blocks_(k_blocks) {}

  __device__ void skip_tile() { cursor_.skip(k_blocks_, plan_.stages); }

  // Calls `before_k_block` with the count of k-blocks left, and `when_started` once the last MMAs are under
  // way.
  template <class Accumulator, int kWgmmaTiles, int kCount, class BeforeKBlock, class WhenStarted>
  __device__ __forceinline__ void multiply(Accumulator (&accumulators)[kWgmmaTiles][kCount],
                                           const BeforeKBlock& before_k_block,
                                           const WhenStarted& when_started) {
    constexpr int kColumns = 2 * kCount;
    // With the first k-block taken out of the loop, ptxas no longer shares registers between the widths.
    uint32_t previous = 0;
    __builtin_assume(k_blocks_ > 0);
#pragma unroll 1
    for (int k_block = 0; k_block < k_blocks_; ++k_block) {
      before_k_block(k_blocks_ - k_block);
      const uint32_t stage = next_stage();
      start<kColumns>(accumulators, stage, 0, k_block > 0);
      hopper::wait_for_wgmma<1>();
      if (k_block > 0) hand_back(previous);
      previous = stage;
    }
    when_started();
    hopper::wait_for_wgmma<0>();
    hand_back(previous);
#pragma unroll
    for (auto& wgmma_tile : accumulators) hopper::pin<kColumns / 2>(wgmma_tile);
  }

  // Adds to `accumulators` on the CUDA cores, while another warpgroup has the tensor cores.
  template <int kWgmmaTiles, int kCount>
  __device__ __forceinline__ void multiply_and_promote(float (&accumulators)[kWgmmaTiles][kCount]) {
    static_assert(kPromotedKBlocks == 2);
    constexpr int kColumns = 2 * kCount;
#pragma unroll
    for (int i = 0; i < kWgmmaTiles * kCount; ++i) accumulators[i / kCount][i % kCount] = 0;
#pragma unroll 1
    for (int left = k_blocks_; left >= kPromotedKBlocks; left -= kPromotedKBlocks) {
      const uint32_t first = next_stage();
      uint32_t second = 0;
#pragma unroll
      for (int wgmma_tile = 0; wgmma_tile < kWgmmaTiles; ++wgmma_tile) {
        float partials[kColumns / 2];
        start<kColumns>(partials, first, wgmma_tile, false);
        if (wgmma_tile == 0) second = next_stage();
        start<kColumns>(partials, second, wgmma_tile, true);
        if (wgmma_tile == kWgmmaTiles - 1) {
          hopper::wait_for_wgmma<1>();
          hand_back(first);
        }
        hopper::wait_for_wgmma<0>();
        if (wgmma_tile == kWgmmaTiles - 1) hand_back(second);
        promote(accumulators[wgmma_tile], partials);
      }
    }
    // An odd k-block has code of its own, to keep a branch out of the loop.
    if (k_blocks_ % kPromotedKBlocks == 0) return;
    const uint32_t last = next_stage();
#pragma unroll
    for (int wgmma_tile = 0; wgmma_tile < kWgmmaTiles; ++wgmma_tile) {
      float partials[kColumns / 2];
      start<kColumns>(partials, last, wgmma_tile, false);
      hopper::wait_for_wgmma<0>();
      if (wgmma_tile == kWgmmaTiles - 1) hand_back(last);
      promote(accumulators[wgmma_tile], partials);
      // Otherwise the additions sink below the next WGMMA tile's MMA, and both sets of accumulators need
      // registers.
      hopper::pin<kCount>(accumulators[wgmma_tile]);
    }
  }

  // The same for every k-block, whose partial sums are first multiplied by a factor for each row.
  template <int kWgmmaTiles, int kCount, class Factors>
  __device__ __forceinline__ void multiply_and_scale(float (&accumulators)[kWgmmaTiles][kCount],
                                                     Factors factors) {
#pragma unroll
    for (int i = 0; i < kWgmmaTiles * kCount; ++i) accumulators[i / kCount][i % kCount] = 0;
#pragma unroll 1
    for (int left = k_blocks_; left > 0; --left) {
      float of_rows[kWgmmaTiles][2];
      factors.take(of_rows, left > 1);
      const uint32_t stage = next_stage();
#pragma unroll
      for (int wgmma_tile = 0; wgmma_tile < kWgmmaTiles; ++wgmma_tile) {
        float partials[kCount];
        start<2 * kCount>(partials, stage, wgmma_tile, false);
        hopper::wait_for_wgmma<0>();
        if (wgmma_tile == kWgmmaTiles - 1) hand_back(stage);
        hopper::pin<kCount>(partials);
#pragma unroll
        for (int i = 0; i < kCount; ++i)
          accumulators[wgmma_tile][i] += partials[i] * of_rows[wgmma_tile][i / 2 % 2];
        hopper::pin<kCount>(accumulators[wgmma_tile]);
      }
    }
  }

 private:
  template <int kCount>
  __device__ __forceinline__ static void promote(float (&accumulators)[kCount], float (&partials)[kCount]) {
    hopper::pin<kCount>(partials);
#pragma unroll
    for (int i = 0; i < kCount; ++i) accumulators[i] += partials[i];
  }

  __device__ uint32_t next_stage() {
    const uint32_t stage = cursor_.stage;
    full_[stage].wait(cursor_.parity);
    cursor_.advance(plan_.stages);
    return stage;
  }

  template <int kColumns, class Accumulators>
  __device__ __forceinline__ void start(Accumulators& accumulators, uint32_t stage, int wgmma_tile,
                                        bool accumulate) const {
    const uint32_t offset = stage * stage_bytes_;
    hopper::start_wgmma<typename Kind::In, kColumns, Kind::kTransposed>(
        accumulators, a_tile_ + offset + wgmma_tile * hopper::kWgmmaTileBytes, b_tile_ + offset, accumulate);
  }

  // A warpgroup's MMAs end together, so one of its threads tells each block that shares the stage.
  __device__ static int told_block() {
    return static_cast<int>(threadIdx.x % kWarp * kConsumerWarps + threadIdx.x / kWarp % kConsumerWarps);
  }

  __device__ void hand_back(uint32_t stage) const {
    if (hands_back_) empty_[stage].arrive();
  }

  const TilePlan& plan_;
  int stage_bytes_;
  hopper::Barrier full_;
  bool hands_back_;
  hopper::Barrier empty_;
  uint32_t a_tile_;
  uint32_t b_tile_;
  int k_blocks_;
  hopper::RingCursor cursor_;
};

}  // namespace kb::gemm
