// A block's share of one layer of the FP8 MLP, and the loads that feed it.
#pragma once

#include "common/pack.cuh"
#include "fp8_mlp/tuned.h"
#include "tile/l2_prefetch.cuh"
#include "tile/pipeline.cuh"

namespace kb::fp8_mlp {

// Weights that the first layer asks of L2 for the second.
struct Handover {
  const char* weights = nullptr;
  int rows = 0;
  int depth = 0;
  int splits = 1;
  int bytes = 0;  // from the start of each split of each row
  bool is_late = false;
};

struct Layer {
  L2Prefetch l2_prefetch;
  CUtensorMap weights;
  CUtensorMap activations;
  LayerPlan plan;
  int tile_tokens;
  int shared_tokens;  // what one block of the multicast loads
  int consumer_warps;
  int k_block_bytes;
  int steps;        // in the whole of K
  int launch_step;  // of a block, at which the next kernel may start
  int reduction_buffer_offset;
  int barrier_offset;
  int tokens;
  int outputs;
  int depth;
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
  int multicast_rank = static_cast<int>(blockIdx.x / kSplits) & (layer.plan.multicast_size - 1);
  int first_row = static_cast<int>(blockIdx.x / kSplits) * layer.plan.rows;
  int first_token = static_cast<int>(blockIdx.y) * layer.tile_tokens;
  int first_step = static_cast<int>(static_cast<unsigned>(layer.steps * split) / kSplits);
  int steps = static_cast<int>(static_cast<unsigned>(layer.steps * (split + 1)) / kSplits) - first_step;
  int first_column = first_step * kStepBytes;
  int loads = layer.plan.depth == 1 ? 2 * steps : steps;  // of a stage
  hopper::Barrier full{stages + layer.barrier_offset};
  hopper::Barrier empty = full[kMaxStages];
  hopper::Barrier reduction_full = empty[kMaxStages];  // one for each warpgroup

  __device__ tile::Pipeline pipeline() const {
    return {full, empty, static_cast<uint32_t>(layer.plan.stages)};
  }

  // Calls load(destination, column, barrier) for every k-block, each as soon as its stage is free. Calls
  // when_full(column) once, before it first waits or else at the end.
  template <class Load, class Idle>
  __device__ void produce(int offset, int rows, const Load& load, const Idle& when_full) const {
    tile::Pipeline filling = pipeline();
    int column = first_column;
#pragma unroll 1
    for (int i = 0; i < loads; ++i, filling.advance()) {
      if (i >= layer.plan.stages) {
        if (i == layer.plan.stages) when_full(column);
        filling.wait_until_empty();
      }
      const uint32_t destination = stages + filling.stage() * layer.plan.depth * layer.k_block_bytes + offset;
      if (hopper::elect_one()) {
        filling.full().arrive_expecting(layer.plan.depth * rows * kTileRowBytes);
        load(destination, column, filling.full());
        if (layer.plan.depth > 1)
          load(destination + layer.k_block_bytes, column + kTileRowBytes, filling.full());
      }
      column += layer.plan.depth * kTileRowBytes;
    }
    if (loads <= layer.plan.stages) when_full(column);
  }

  __device__ void produce_weights() const {
    const auto load = [&](uint32_t destination, int column, hopper::Barrier barrier) {
      hopper::load_tile(destination, layer.weights, first_row, column, barrier);
    };
    produce(0, layer.plan.rows, load, [&](int column) {
      const int end =
          min(first_column + steps * kStepBytes, column + layer.plan.lookahead_steps * kStepBytes);
#pragma unroll 1
      for (; blockIdx.y == 0 && column < end; column += kTileRowBytes) {
        if (hopper::elect_one()) hopper::prefetch_tile(layer.weights, first_row, column);
      }
      hopper::cluster_wait();
    });
  }

  // Keeps memory busy while this layer ends and the next begins.
  __device__ void hand_over() const {
    const Handover& next = layer.handover;
    if (next.bytes == 0) return;
    if (next.is_late) full[(loads - 1) % layer.plan.stages].wait((loads - 1) / layer.plan.stages & 1);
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
    const int token = multicast_rank * layer.shared_tokens;
    produce((layer.plan.rows + token) * kTileRowBytes, layer.tile_tokens,
            [&](uint32_t destination, int column, hopper::Barrier barrier) {
              if (layer.plan.multicast_size == 1)
                return hopper::load_tile(destination, layer.activations, first_token, column, barrier);
              hopper::multicast_tile(destination, layer.activations, first_token + token, column, barrier,
                                     ranks);
            },
            [&](int) {
              if (layer.plan.multicast_size == 1) hopper::cluster_wait();
            });
  }
};

}  // namespace kb::fp8_mlp
