// A warpgroup's products over one tile. wgmma's width is part of the instruction, so there is a loop for each
// width. They all work on the front of the same registers, and share the rest of the kernel.
#pragma once

#include "gemm/params.cuh"

namespace kb::gemm {

// Calls `use` with std::integral_constant<int, columns>, found by bisection.
template <int kLeast, int kMost, int kStep, class Use>
__device__ __forceinline__ void with_width(int columns, const Use& use) {
  if constexpr (kLeast == kMost) {
    use(std::integral_constant<int, kLeast>{});
  } else {
    constexpr int kMiddle = kLeast + (kMost - kLeast) / kStep / 2 * kStep;
    if (columns <= kMiddle) return with_width<kLeast, kMiddle, kStep>(columns, use);
    with_width<kMiddle + kStep, kMost, kStep>(columns, use);
  }
}

template <class Kind>
class MainLoop {
 public:
  __device__ MainLoop(const TilePlan& plan, int stage_bytes, const Pipeline& pipeline, int first_strip,
                      int slices)
      : plan_(plan),
        stage_bytes_(stage_bytes),
        filled_(pipeline.filled),
        hands_back_(told_block() < plan.sharing()),
        drained_(plan.sharing() > 1 && hands_back_ ? pipeline.drained.of_block(told_block())
                                                   : pipeline.drained),
        a_tile_(pipeline.stages + first_strip * hopper::kStripBytes),
        b_tile_(pipeline.stages + plan.rows * kTileRowBytes),
        slices_(slices) {}

  __device__ void skip_tile() { cursor_.skip(slices_, plan_.stages); }

  // Calls `before_slice` with the count of slices left, and `when_started` once the last products are under
  // way.
  template <class Sum, int kStrips, int kCount, class BeforeSlice, class WhenStarted>
  __device__ __forceinline__ void multiply(Sum (&totals)[kStrips][kCount], const BeforeSlice& before_slice,
                                           const WhenStarted& when_started) {
    constexpr int kColumns = 2 * kCount;
    // With the first slice taken out of the loop, ptxas no longer shares registers between the widths.
    uint32_t previous = 0;
    __builtin_assume(slices_ > 0);
#pragma unroll 1
    for (int slice = 0; slice < slices_; ++slice) {
      before_slice(slices_ - slice);
      const uint32_t stage = next_stage();
      start<kColumns>(totals, stage, 0, slice > 0);
      hopper::wait_for_products<1>();
      if (slice > 0) hand_back(previous);
      previous = stage;
    }
    when_started();
    hopper::wait_for_products<0>();
    hand_back(previous);
#pragma unroll
    for (auto& strip : totals) hopper::pin<kColumns / 2>(strip);
  }

  // Adds to `totals` on the CUDA cores, while another warpgroup has the tensor cores.
  template <int kStrips, int kCount>
  __device__ __forceinline__ void multiply_and_promote(float (&totals)[kStrips][kCount]) {
    static_assert(kPromotedSlices == 2);
    constexpr int kColumns = 2 * kCount;
#pragma unroll
    for (int i = 0; i < kStrips * kCount; ++i) totals[i / kCount][i % kCount] = 0;
#pragma unroll 1
    for (int left = slices_; left >= kPromotedSlices; left -= kPromotedSlices) {
      const uint32_t first = next_stage();
      uint32_t second = 0;
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        float sums[kColumns / 2];
        start<kColumns>(sums, first, strip, false);
        if (strip == 0) second = next_stage();
        start<kColumns>(sums, second, strip, true);
        if (strip == kStrips - 1) {
          hopper::wait_for_products<1>();
          hand_back(first);
        }
        hopper::wait_for_products<0>();
        if (strip == kStrips - 1) hand_back(second);
        promote(totals[strip], sums);
      }
    }
    // An odd slice has code of its own, to keep a branch out of the loop.
    if (slices_ % kPromotedSlices == 0) return;
    const uint32_t last = next_stage();
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      float sums[kColumns / 2];
      start<kColumns>(sums, last, strip, false);
      hopper::wait_for_products<0>();
      if (strip == kStrips - 1) hand_back(last);
      promote(totals[strip], sums);
      // Otherwise the additions sink below the next strip's product, and both sets of sums need registers.
      hopper::pin<kCount>(totals[strip]);
    }
  }

 private:
  template <int kCount>
  __device__ __forceinline__ static void promote(float (&totals)[kCount], float (&sums)[kCount]) {
    hopper::pin<kCount>(sums);
#pragma unroll
    for (int i = 0; i < kCount; ++i) totals[i] += sums[i];
  }

  __device__ uint32_t next_stage() {
    const uint32_t stage = cursor_.stage;
    filled_[stage].wait(cursor_.parity);
    cursor_.advance(plan_.stages);
    return stage;
  }

  template <int kColumns, class Sums>
  __device__ __forceinline__ void start(Sums& sums, uint32_t stage, int strip, bool accumulate) const {
    const uint32_t offset = stage * stage_bytes_;
    hopper::start_product<typename Kind::In, kColumns, Kind::kTransposed>(
        sums, a_tile_ + offset + strip * hopper::kStripBytes, b_tile_ + offset, accumulate);
  }

  // A warpgroup's products end together, so one of its threads tells each block that shares the stage.
  __device__ static int told_block() {
    return static_cast<int>(threadIdx.x % kWarp * kConsumerWarps + threadIdx.x / kWarp % kConsumerWarps);
  }

  __device__ void hand_back(uint32_t stage) const {
    if (hands_back_) drained_[stage].arrive();
  }

  const TilePlan& plan_;
  int stage_bytes_;
  hopper::Barrier filled_;
  bool hands_back_;
  hopper::Barrier drained_;
  uint32_t a_tile_;
  uint32_t b_tile_;
  int slices_;
  hopper::RingCursor cursor_;
};

}  // namespace kb::gemm
