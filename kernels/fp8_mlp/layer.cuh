// One layer of the FP8 MLP. With few tokens the job is to stream the weights, so it is bound by memory and
// by latency, not by the tensor cores. Every instruction before the first load or after the last is paid
// for in full, so the host works out all that it can and the work is spread over many warps.
//
// - Weights fill wgmma's 64 rows and tokens are its columns, so tokens pad only to a multiple of 8.
// - A layer has too few row tiles for the card, so a cluster splits K. Its blocks send each other partial
//   sums through shared memory and add them in a fixed order, which keeps the bits the same on every run.
// - The second layer starts early. It loads its weights while the first runs, and waits only for the
//   activations, so the plan leaves room for a block of each on an SM.
#pragma once

#include "common/activations.cuh"
#include "common/tma.cuh"
#include "common/warp_matrix.cuh"
#include "common/wgmma.cuh"
#include "fp8_mlp/tuned.h"

namespace kbench::fp8_mlp {

// After the consumers come two producer warps, of weights and of activations.
constexpr int kProducerWarps = 2;
constexpr int kProducerBarrier = 1;

// Weights that the first layer asks of L2 for the second.
struct Handover {
  const char* weights = nullptr;
  int rows = 0;
  int depth = 0;
  int splits = 1;
  int bytes = 0;  // from the start of each split of each row
  int lead = 0;
};

struct Layer {
  CUtensorMap weights;
  CUtensorMap activations;
  LayerPlan plan;
  int tile_tokens;
  int shared_tokens;  // what one sharer loads
  int consumer_warps;
  int slice_bytes;
  int steps;        // in the whole of K
  int launch_step;  // of a block, at which the next kernel may start
  int inbox_offset;
  int barrier_offset;
  int tokens;
  int outputs;
  int depth;
  const char* raw_weights;
  const bf16* bias;
  const float* activation_scale;
  const float* weight_scale;
  const float* hidden_scale;
  void* result;
  Handover handover;
};

// A block's share of a layer, and its shared memory.
template <int kSplits>
struct Block {
  const Layer& layer;
  uint32_t stages;
  int split = static_cast<int>(blockIdx.x % kSplits);
  int sharer = static_cast<int>(blockIdx.x / kSplits) & (layer.plan.sharers - 1);
  int first_row = static_cast<int>(blockIdx.x / kSplits) * layer.plan.rows;
  int first_token = static_cast<int>(blockIdx.y) * layer.tile_tokens;
  int first_step = static_cast<int>(static_cast<unsigned>(layer.steps * split) / kSplits);
  int steps = static_cast<int>(static_cast<unsigned>(layer.steps * (split + 1)) / kSplits) - first_step;
  int first_column = first_step * kStepBytes;
  int loads = layer.plan.depth == 1 ? 2 * steps : steps;  // of a stage
  hopper::Barrier filled{stages + layer.barrier_offset};
  hopper::Barrier drained = filled[kMostStages];
  hopper::Barrier inbox_filled = drained[kMostStages];  // one for each warpgroup

  // Calls load(destination, column, barrier) for every slice, each as soon as its stage is free.
  template <class Load, class Idle>
  __device__ void produce(int offset, int rows, const Load& load, const Idle& when_full) const {
    hopper::RingCursor cursor{0, 1};
    int column = first_column;
#pragma unroll 1
    for (int i = 0; i < loads; ++i, cursor.advance(layer.plan.stages)) {
      if (i >= layer.plan.stages) {
        if (i == layer.plan.stages) when_full(column);
        drained[cursor.stage].wait(cursor.parity);
      }
      const uint32_t destination = stages + cursor.stage * layer.plan.depth * layer.slice_bytes + offset;
      if (hopper::elect_one()) {
        filled[cursor.stage].arrive_expecting(layer.plan.depth * rows * kTileRowBytes);
        load(destination, column, filled[cursor.stage]);
        if (layer.plan.depth > 1)
          load(destination + layer.slice_bytes, column + kTileRowBytes, filled[cursor.stage]);
      }
      column += layer.plan.depth * kTileRowBytes;
    }
  }

  __device__ void produce_weights() const {
    const auto load = [&](uint32_t destination, int column, hopper::Barrier barrier) {
      hopper::load_tile(destination, layer.weights, first_row, column, barrier);
    };
    produce(0, layer.plan.rows, load, [&](int column) {
      if (blockIdx.y > 0) return;
      const int end =
          min(first_column + steps * kStepBytes, column + layer.plan.lookahead_steps * kStepBytes);
#pragma unroll 1
      for (; column < end; column += kTileRowBytes) {
        if (hopper::elect_one()) hopper::prefetch_tile(layer.weights, first_row, column);
      }
    });
  }

  // Keeps memory busy while this layer ends and the next begins.
  __device__ void hand_over() const {
    const Handover& next = layer.handover;
    if (next.bytes == 0) return;
    if (next.lead > 0) {
      const int i = max(0, loads - min(next.lead, layer.plan.stages));
      filled[i % layer.plan.stages].wait(i / layer.plan.stages & 1);
    }
    const int next_steps = ceil_div(next.depth, kStepBytes);
    const auto blocks = static_cast<int>(gridDim.x * gridDim.y);
    const auto first = static_cast<int>(blockIdx.y * gridDim.x + blockIdx.x + threadIdx.x % kWarp * blocks);
#pragma unroll 1
    for (int piece = first; piece < next.rows * next.splits; piece += kWarp * blocks) {
      const int column = next_steps * (piece % next.splits) / next.splits * kStepBytes;
      hopper::prefetch_bytes(next.weights + int64_t{piece / next.splits} * next.depth + column,
                             min(next.bytes, next.depth - column));
    }
  }

  __device__ void produce_activations() const {
    const auto ranks = static_cast<uint16_t>((1U << kSplits | 1) << split);
    const int token = sharer * layer.shared_tokens;
    produce((layer.plan.rows + token) * kTileRowBytes, layer.tile_tokens,
            [&](uint32_t destination, int column, hopper::Barrier barrier) {
              if (layer.plan.sharers == 1)
                return hopper::load_tile(destination, layer.activations, first_token, column, barrier);
              hopper::multicast_tile(destination, layer.activations, first_token + token, column, barrier,
                                     ranks);
            },
            [](int) {});
  }

  // The copy engine must first fetch its tensor map, from memory. Plain prefetches need not wait for that.
  __device__ void prefetch_weights() const {
    const int row = static_cast<int>(threadIdx.x / 2);
    if (row >= min(layer.plan.rows, layer.outputs - first_row)) return;
    const char* weights = layer.raw_weights + int64_t{first_row + row} * layer.depth;
    const int end = min(layer.depth, first_column + min(steps, layer.plan.early_steps) * kStepBytes);
#pragma unroll 1
    for (int column = first_column + static_cast<int>(threadIdx.x % 2) * kTileRowBytes; column < end;
         column += 2 * kTileRowBytes) {
      asm volatile("prefetch.global.L2 [%0];" : : "l"(weights + column));
    }
  }
};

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
  // Loaded now, and first used after the products.
  float activation_scale = __ldg(layer.activation_scale);
  float weight_scale = __ldg(layer.weight_scale);
  float hidden_scale = __ldg(layer.hidden_scale);
  bf16 bias[2] = {load_bias(0), load_bias(8)};
  float totals[kTokens / 2] = {};
  hopper::RingCursor reading{};
  hopper::RingCursor freeing{};
  int refills = block.loads - layer.plan.stages;
  int until_launch = layer.launch_step;

  __device__ bf16 load_bias(int below) const {
    return __ldg(layer.bias + min(block.first_row + warp_row + lane / 4 + below, layer.outputs - 1));
  }

  using Sums = float[kTokens / 2];

  // Starts the products of the next step.
  __device__ void start(Sums& sums) {
    const LayerPlan& plan = layer.plan;
    const uint32_t weights = block.stages + row_group * hopper::kWarpgroupRows * kTileRowBytes;
    const uint32_t activations = block.stages + (plan.rows + token_group * kTokens) * kTileRowBytes;
    uint32_t slice = reading.stage * plan.depth * layer.slice_bytes;
    block.filled[reading.stage].wait(reading.parity);
    hopper::start_product<e4m3>(sums, weights + slice, activations + slice, false);
    slice += layer.slice_bytes;
    reading.advance(plan.stages);
    if (plan.depth == 1) {
      slice = reading.stage * layer.slice_bytes;
      block.filled[reading.stage].wait(reading.parity);
      reading.advance(plan.stages);
    }
    hopper::start_product<e4m3>(sums, weights + slice, activations + slice, true);
  }

  // A stage that will not be filled again is not handed back, so no block signals one that has ended.
  __device__ void release_stage() {
    if (refills-- > 0 && lane < layer.plan.sharers)
      block.drained[freeing.stage].arrive_in_block(lane * kSplits + block.split);
    freeing.advance(layer.plan.stages);
  }

  // Adds up the oldest step, while `kLater` later ones run on.
  template <int kLater>
  __device__ void retire(Sums& sums) {
    if (layer.plan.depth == 1) {
      hopper::wait_for_products<2 * kLater + 1>();
      release_stage();
    }
    hopper::wait_for_products<2 * kLater>();
    release_stage();
    if (std::is_same_v<Out, e4m3> && --until_launch == 0) hopper::let_next_kernel_start();
    hopper::pin(sums);
#pragma unroll
    for (int i = 0; i < kTokens / 2; ++i) totals[i] += sums[i];
  }

  __device__ void multiply_overlapped() {
    Sums even;
    Sums odd;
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
    if constexpr (kTokens <= kMostOverlappedTokens) {
      if (layer.plan.overlaps_steps) return multiply_overlapped();
    }
#pragma unroll 1
    for (int step = 0; step < block.steps; ++step) {
      Sums sums;
      start(sums);
      retire<0>(sums);
    }
  }

  // Leaves the sums of the owned fragments at the front of `totals`.
  __device__ void reduce(char* shared) {
    const int inbox = layer.inbox_offset + warpgroup * Owned::kEach * kSplits * kFragmentBytes +
                      static_cast<int>(threadIdx.x % hopper::kWarpgroupThreads) * 16;
#pragma unroll
    for (int f = 0; f < Owned::kFragments; ++f) {
      const int slot = inbox + (f % Owned::kEach * kSplits + block.split) * kFragmentBytes;
      const float* sums = totals + 4 * f;
      if (const int owner = Owned::owner(f, warpgroup); owner == block.split) {
        *reinterpret_cast<float4*>(shared + slot) = {sums[0], sums[1], sums[2], sums[3]};
      } else {
        hopper::send(block.stages + slot, block.inbox_filled[warpgroup], block.sharer * kSplits + owner,
                     sums);
      }
    }
    const int count = Owned::count(block.split, warpgroup);
    if (count == 0) return;
    if (warp % 4 == 0 && hopper::elect_one())
      block.inbox_filled[warpgroup].arrive_expecting(count * (kSplits - 1) * kFragmentBytes);
    block.inbox_filled[warpgroup].wait(0);
#pragma unroll
    for (int slot = 0; slot < Owned::kEach * kSplits; ++slot) {
      if (Owned::kFragments % Owned::kEach != 0 && slot / kSplits >= count) break;
      const auto part =
          Pack<float, 4>::load(reinterpret_cast<const float*>(shared + inbox + slot * kFragmentBytes));
#pragma unroll
      for (int i = 0; i < 4; ++i)
        totals[slot / kSplits * 4 + i] = part[i] + (slot % kSplits == 0 ? 0 : totals[slot / kSplits * 4 + i]);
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
      for (int i = 0; i < 4; ++i) v[i] = fmaf(totals[4 * f + i], scale, float(bias[i / 2]));
      auto* words = reinterpret_cast<uint32_t*>(result + int64_t{f * kFragmentTokens} * layer.outputs);
      const bool inside = f < count && token + f * kFragmentTokens < layer.tokens;
      if constexpr (std::is_same_v<Out, e4m3>) {
#pragma unroll
        for (float& value : v) value = coarse_gelu_tanh(value) * to_hidden;
        const uint32_t own = transpose_matrix(Pack<e4m3, 4>::from({v[0], v[2], v[1], v[3]}).words[0]);
        const uint32_t word = __byte_perm(own, __shfl_xor_sync(~0U, own, 1), lane % 2 == 0 ? 0x6420 : 0x3175);
        if (inside) words[lane % 2 * 2 + lane % 4 / 2] = word;
      } else {
        const uint32_t upper = transpose_matrix(take_pair<bf16>(v[0], v[1]));
        const uint32_t lower = transpose_matrix(take_pair<bf16>(v[2], v[3]));
        if (inside) words[lane % 4] = upper, words[4 + lane % 4] = lower;
      }
    }
  }
};

// Each producer creates half of the barriers, used or not, since that is quicker than a loop.
template <int kSplits>
__device__ void create_barriers(const Layer& layer, const Block<kSplits>& block, bool loads_weights) {
  if (hopper::elect_one()) {
    hopper::prefetch_map(loads_weights ? layer.weights : layer.activations);
    const hopper::Barrier ring = loads_weights ? block.filled : block.drained;
#pragma unroll
    for (int i = 0; i < kMostStages; ++i)
      ring[i].init(loads_weights ? kProducerWarps : layer.plan.sharers * layer.consumer_warps);
#pragma unroll
    for (int i = 0; i < (kSplits > 1 ? kMostWarpgroups : 0); i += kProducerWarps)
      block.inbox_filled[i + loads_weights].init(1);
    hopper::publish_barriers();
  }
  hopper::sync_named(kProducerBarrier, kProducerWarps * kWarp);
  hopper::cluster_arrive();
}

// Few enough that a block of each layer fits an SM.
constexpr int most_registers(int tokens) {
  return tokens <= 16 ? 64 : tokens <= 32 ? 80 : tokens <= 64 ? 96 : 168;
}

template <int kTokens, int kSplits, class Out>
__global__ void __maxnreg__(most_registers(kTokens)) run_layer(const __grid_constant__ Layer layer) {
  extern __shared__ __align__(hopper::kSwizzleAlignment) char shared[];
  const Block<kSplits> block{layer, hopper::shared_address(shared)};
  const int warp = hopper::uniform_warp();
  const bool reuses_stages = kSplits > 1 && layer.plan.inbox_reuses_stages;
  if (layer.launch_step == 0) hopper::let_next_kernel_start();
  // The first cluster barrier publishes the mbarriers. Each warp waits for it as late as it can.
  if (warp >= layer.consumer_warps) create_barriers(layer, block, warp == layer.consumer_warps);
  if (warp == layer.consumer_warps) {
    block.produce_weights();
    hopper::cluster_wait();
  } else if (warp > layer.consumer_warps) {
    if (layer.plan.sharers > 1) hopper::cluster_wait();
    hopper::wait_for_previous_kernel();
    block.produce_activations();
    if (layer.plan.sharers == 1) hopper::cluster_wait();
  } else {
    hopper::cluster_arrive();
    block.prefetch_weights();
    Consumer<kTokens, kSplits, Out> consumer{layer, block, warp};
    hopper::cluster_wait();
    consumer.multiply();
    if (reuses_stages) hopper::cluster_arrive(), hopper::cluster_wait();
    if constexpr (kSplits > 1) consumer.reduce(shared);
    consumer.finish();
    return;
  }
  if (reuses_stages) hopper::cluster_arrive();
  if (std::is_same_v<Out, e4m3> && warp == layer.consumer_warps) block.hand_over();
  if (reuses_stages) hopper::cluster_wait();
}

}  // namespace kbench::fp8_mlp
