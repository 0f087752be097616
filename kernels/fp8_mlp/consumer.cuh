// The warps of a block that multiply, add up the splits of K, and store the result.
#pragma once

#include "common/activations.cuh"
#include "fp8_mlp/block.cuh"
#include "tile/split_k.cuh"
#include "tile/warp_matrix.cuh"
#include "tile/wgmma.cuh"

namespace kb::fp8_mlp {

// Which of a warpgroup's fragments each block of a split finishes.
template <int kTokens, int kSplits>
struct Ownership {
  static constexpr int kFragments = kTokens / kFragmentTokens;
  static constexpr int kEach = ceil_div(kFragments, kSplits);
  static constexpr int kOwners = ceil_div(kFragments, kEach);

  // Warpgroups start dealing at different blocks, so that all blocks get some.
  __device__ static int owner(int fragment, int warpgroup) {
    return static_cast<int>(static_cast<unsigned>(fragment / kEach + warpgroup * kOwners) % kSplits);
  }
  __device__ static int first(int split, int warpgroup) {
    return static_cast<int>(static_cast<unsigned>(split + warpgroup * (kSplits - kOwners)) % kSplits) * kEach;
  }
  __device__ static int count(int split, int warpgroup) {
    return max(0, min(kEach, kFragments - first(split, warpgroup)));
  }
};

template <int kTokens, int kSplits, class Out>
struct Consumer {
  using Owned = Ownership<kTokens, kSplits>;

  const Layer& layer;
  const Block<kSplits>& block;
  int warp;
  int warpgroup = warp / 4;
  int row_group = layer.plan.rows > hopper::kWarpgroupRows ? warpgroup & 1 : 0;
  int token_group = layer.plan.rows > hopper::kWarpgroupRows ? warpgroup >> 1 : warpgroup;
  int warp_row = row_group * hopper::kWarpgroupRows + warp % 4 * 16;
  int lane = static_cast<int>(threadIdx.x % kWarp);
  // Loaded now, and first used after the MMAs.
  float activation_scale = __ldg(layer.activation_scale);
  float weight_scale = __ldg(layer.weight_scale);
  float hidden_scale = __ldg(layer.hidden_scale);
  bf16 bias[2] = {load_bias(0), load_bias(8)};
  float accumulators[kTokens / 2] = {};
  tile::Pipeline reading = block.pipeline();
  tile::Pipeline freeing = block.pipeline();
  int refills = block.loads - layer.plan.stages;
  int until_launch = layer.launch_step;

  __device__ bf16 load_bias(int below) const {
    return __ldg(layer.bias + min(block.first_row + warp_row + lane / 4 + below, layer.outputs - 1));
  }

  using Partials = float[kTokens / 2];

  // Starts the MMAs of the next step.
  __device__ void start(Partials& partials) {
    const LayerPlan& plan = layer.plan;
    const uint32_t weights = block.stages + row_group * hopper::kWarpgroupRows * kTileRowBytes;
    const uint32_t activations = block.stages + (plan.rows + token_group * kTokens) * kTileRowBytes;
    uint32_t k_block = reading.stage() * plan.depth * layer.k_block_bytes;
    reading.wait_until_full();
    hopper::start_wgmma<e4m3, kTokens>(partials, weights + k_block, activations + k_block, false);
    k_block += layer.k_block_bytes;
    reading.advance();
    if (plan.depth == 1) {
      k_block = reading.stage() * layer.k_block_bytes;
      reading.wait_until_full();
      reading.advance();
    }
    hopper::start_wgmma<e4m3, kTokens>(partials, weights + k_block, activations + k_block, true);
  }

  // A stage that will not be filled again is not handed back, so no block signals one that has ended.
  __device__ void release_stage() {
    if (refills-- > 0 && lane < layer.plan.multicast_size)
      freeing.empty().of_block(lane * kSplits + block.split).arrive();
    freeing.advance();
  }

  // Adds up the oldest step, while `kLater` later ones run on.
  template <int kLater>
  __device__ void retire(Partials& partials) {
    if (layer.plan.depth == 1) {
      hopper::wait_for_wgmma<2 * kLater + 1>();
      release_stage();
    }
    hopper::wait_for_wgmma<2 * kLater>();
    release_stage();
    if (std::is_same_v<Out, e4m3> && --until_launch == 0) hopper::let_next_kernel_start();
    hopper::pin<kTokens / 2>(partials);
#pragma unroll
    for (int i = 0; i < kTokens / 2; ++i) accumulators[i] += partials[i];
  }

  __device__ void multiply_overlapped() {
    Partials even;
    Partials odd;
    start(even);
    int left = block.steps;
#pragma unroll 1
    for (; left > 2; left -= 2) {
      start(odd);
      retire<1>(even);
      start(even);
      retire<1>(odd);
    }
    if (left == 1) return retire<0>(even);
    start(odd);
    retire<1>(even);
    retire<0>(odd);
  }

  __device__ void multiply() {
    if constexpr (kTokens <= kMaxOverlappedTokens) {
      if (layer.plan.overlaps_steps) return multiply_overlapped();
    }
#pragma unroll 1
    for (int step = 0; step < block.steps; ++step) {
      Partials partials;
      start(partials);
      retire<0>(partials);
    }
  }

  // Leaves the totals of the owned fragments at the front of `accumulators`.
  __device__ void reduce() {
    const tile::SplitK split_k{block.stages + layer.reduction_buffer_offset +
                                   warpgroup * Owned::kEach * kSplits * kFragmentBytes +
                                   threadIdx.x % hopper::kWarpgroupThreads * 16,
                               kFragmentBytes,
                               block.reduction_full[warpgroup],
                               kSplits,
                               block.split,
                               block.multicast_rank * kSplits};
    const auto one_word = [](const auto& use) { use(0); };
#pragma unroll
    for (int f = 0; f < Owned::kFragments; ++f)
      split_k.send(accumulators + 4 * f, Owned::owner(f, warpgroup), f % Owned::kEach * kSplits, one_word);
    const int count = Owned::count(block.split, warpgroup);
    if (count == 0) return;
    split_k.wait(count * kFragmentBytes, warp % 4 == 0);
#pragma unroll
    for (int f = 0; f < Owned::kEach; ++f) {
      if (Owned::kFragments % Owned::kEach != 0 && f >= count) break;
#pragma unroll
      for (int i = 0; i < 4; ++i) accumulators[4 * f + i] = 0;
      split_k.add_to<kSplits>(accumulators + 4 * f, f * kSplits, one_word);
    }
  }

  // A thread holds two rows of two tokens. It is given neighbouring rows of one token before it stores.
  __device__ void finish() const {
    const int count = Owned::count(block.split, warpgroup);
    if (count == 0 || warp_row >= min(layer.plan.rows, layer.outputs - block.first_row)) return;
    const float scale = activation_scale * weight_scale;
    const float to_hidden = fast_reciprocal(hidden_scale);
    const int token = block.first_token + token_group * kTokens +
                      Owned::first(block.split, warpgroup) * kFragmentTokens + lane / 4;
    Out* result =
        static_cast<Out*>(layer.result) + int64_t{token} * layer.outputs + block.first_row + warp_row;
#pragma unroll
    for (int f = 0; f < Owned::kEach; ++f) {
      float v[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) v[i] = fmaf(accumulators[4 * f + i], scale, float(bias[i / 2]));
      auto* words = reinterpret_cast<uint32_t*>(result + int64_t{f * kFragmentTokens} * layer.outputs);
      const bool inside = f < count && token + f * kFragmentTokens < layer.tokens;
      if constexpr (std::is_same_v<Out, e4m3>) {
#pragma unroll
        for (float& value : v) value = coarse_gelu_tanh(value) * to_hidden;
        const uint32_t word = transpose_to_e4m3(v);
        if (inside) words[transposed_row() / sizeof word] = word;
      } else {
        const uint32_t upper = transpose_matrix(take_pair<bf16>(v[0], v[1]));
        const uint32_t lower = transpose_matrix(take_pair<bf16>(v[2], v[3]));
        if (inside) words[lane % 4] = upper, words[4 + lane % 4] = lower;
      }
    }
  }
};

}  // namespace kb::fp8_mlp
