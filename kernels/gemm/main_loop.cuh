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
  __device__ MainLoop(const TilePlan& plan, int stage_bytes, const SharedMemory& shared, int first_wgmma_tile,
                      int k_blocks)
      : plan_(plan),
        stage_bytes_(stage_bytes),
        pipeline_(shared.pipeline(plan)),
        hands_back_(told_block() < plan.multicast_size()),
        empty_(plan.multicast_size() > 1 && hands_back_ ? shared.empty.of_block(told_block()) : shared.empty),
        a_tile_(shared.stages + first_wgmma_tile * hopper::kWgmmaTileBytes),
        b_tile_(shared.stages + plan.rows * kTileRowBytes),
        k_blocks_(k_blocks) {}

  __device__ void skip_tile() { pipeline_.skip(k_blocks_); }

  // In place of multiply(), for a warpgroup that has none of a tile's rows. Its warps keep in step through
  // the named barrier, so that none reads a stage's parity a lap late.
  template <class BeforeKBlock, class WhenStarted>
  __device__ __forceinline__ void idle(int barrier, const BeforeKBlock& before_k_block,
                                       const WhenStarted& when_started) {
#pragma unroll 1
    for (int left = k_blocks_; left > 0; --left) {
      before_k_block(left);
      const uint32_t stage = next_stage();
      hopper::sync_named(barrier, hopper::kWarpgroupThreads);
      hand_back(stage);
    }
    when_started();
  }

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

  // The same for every k-block, whose partial sums are first multiplied by their row's scale and by b's.
  // `scales` are those of the first stage, among which the thread's first row is `row`.
  //
  // All that lies between one MMA's end and the next one's start can leave the tensor cores idle. So the
  // scales are read, and the next stage is found, while an MMA runs.
  template <int kWgmmaTiles, int kCount>
  __device__ __forceinline__ void multiply_and_scale(float (&accumulators)[kWgmmaTiles][kCount],
                                                     uint32_t scales, int row) {
    struct Ready {
      uint32_t stage;
      uint64_t a;
      uint64_t b;
      float factors[2 * kWgmmaTiles];
    };
    const auto wait_for_next = [&] {
      const uint32_t stage = next_stage();
      Ready ready{stage,
                  hopper::describe_tile(a_tile_ + stage * stage_bytes_),
                  hopper::describe_tile(b_tile_ + stage * stage_bytes_),
                  {}};
      const auto* of_b =
          static_cast<const float*>(__cvta_shared_to_generic(scales + stage * plan_.stage_scale_bytes));
#pragma unroll
      for (int i = 0; i < 2 * kWgmmaTiles; ++i)
        ready.factors[i] = *of_b * of_b[kScalesOfAWord + row + i / 2 * hopper::kWarpgroupRows + i % 2 * 8];
      hopper::pin<2 * kWgmmaTiles>(ready.factors);
      __syncwarp();
      return ready;
    };
#pragma unroll
    for (int i = 0; i < kWgmmaTiles * kCount; ++i) accumulators[i / kCount][i % kCount] = 0;
    Ready next = wait_for_next();
#pragma unroll 1
    for (int left = k_blocks_; left > 0; --left) {
      const Ready own = next;
#pragma unroll
      for (int wgmma_tile = 0; wgmma_tile < kWgmmaTiles; ++wgmma_tile) {
        float partials[kCount];
        hopper::start_described_wgmma<e4m3, 2 * kCount>(
            partials, own.a + wgmma_tile * hopper::kWgmmaTileBytes / 16, own.b, false);
        if (wgmma_tile == kWgmmaTiles - 1 && left > 1) next = wait_for_next();
        hopper::wait_for_wgmma<0>();
        if (wgmma_tile == kWgmmaTiles - 1) hand_back(own.stage);
        hopper::pin<kCount>(partials);
#pragma unroll
        for (int i = 0; i < kCount; ++i)
          accumulators[wgmma_tile][i] += partials[i] * own.factors[2 * wgmma_tile + i / 2 % 2];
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
    const uint32_t stage = pipeline_.stage();
    pipeline_.wait_until_full();
    pipeline_.advance();
    return stage;
  }

  template <int kColumns, class Accumulators>
  __device__ __forceinline__ void start(Accumulators& accumulators, uint32_t stage, int wgmma_tile,
                                        bool accumulate) const {
    const uint32_t offset = stage * stage_bytes_;
    hopper::start_wgmma<typename Kind::In, kColumns, Kind::kTransposed>(
        accumulators, a_tile_ + offset + wgmma_tile * hopper::kWgmmaTileBytes, b_tile_ + offset, accumulate);
  }

  // A warpgroup's MMAs end together, so one of its threads tells each block that shares the stage. Scales
  // are read by each warp alone, so there each warp tells them.
  __device__ static int told_block() {
    if constexpr (Kind::kTraits.scales_k_blocks) return static_cast<int>(threadIdx.x % kWarp);
    return static_cast<int>(threadIdx.x % kWarp * kConsumerWarps + threadIdx.x / kWarp % kConsumerWarps);
  }

  __device__ void hand_back(uint32_t stage) const {
    if (hands_back_) empty_[stage].arrive();
  }

  const TilePlan& plan_;
  int stage_bytes_;
  tile::Pipeline pipeline_;
  bool hands_back_;
  hopper::Barrier empty_;
  uint32_t a_tile_;
  uint32_t b_tile_;
  int k_blocks_;
};

}  // namespace kb::gemm
