// One layer of the FP8 MLP. With few tokens the job is to stream the weights, so it is bound by memory and
// by latency, not by the tensor cores. Every instruction before the first load or after the last is paid
// for in full, so the host works out all that it can and the work is spread over many warps.
//
// - Weights fill wgmma's 64 rows and tokens are its columns, so tokens pad only to a multiple of 8.
// - A layer has too few row tiles for the GPU, so a cluster splits K. Its blocks send each other partial
//   sums through shared memory and add them in a fixed order, which keeps the bits the same on every run.
// - The second layer starts early, and waits only for the activations. Either a block of each shares an SM
//   and the second loads its weights while the first runs, or the first asks L2 for them as it ends.
#pragma once

#include "fp8_mlp/consumer.cuh"

namespace kb::fp8_mlp {

// After the consumers come two producer warps, of weights and of activations.
constexpr int kProducerWarps = 2;
constexpr int kProducerBarrier = 1;

// Each producer creates half of the barriers, used or not, since that is quicker than a loop.
template <int kSplits>
__device__ void create_barriers(const Layer& layer, const Block<kSplits>& block, bool loads_weights) {
  if (hopper::elect_one()) {
    hopper::prefetch_map(loads_weights ? layer.weights : layer.activations);
    const hopper::Barrier ring = loads_weights ? block.full : block.empty;
#pragma unroll
    for (int i = 0; i < kMaxStages; ++i)
      ring[i].init(loads_weights ? kProducerWarps : layer.plan.multicast_size * layer.consumer_warps);
#pragma unroll
    for (int i = 0; i < (kSplits > 1 ? kMaxWarpgroups : 0); i += kProducerWarps)
      block.reduction_full[i + loads_weights].init(1);
    hopper::publish_barriers();
  }
  hopper::sync_named(kProducerBarrier, kProducerWarps * kWarp);
  hopper::cluster_arrive();
}

// Few enough that a block of each layer fits an SM.
constexpr int max_registers(int tokens) {
  return tokens <= 16 ? 64 : tokens <= 32 ? 80 : tokens <= 64 ? 96 : 168;
}

template <int kTokens, int kSplits, class Out>
__global__ void __maxnreg__(max_registers(kTokens)) run_layer(const __grid_constant__ Layer layer) {
  extern __shared__ __align__(hopper::kSwizzleAlignment) char shared[];
  layer.l2_prefetch.prefetch<hopper::kWarpgroupThreads>(blockIdx.y * gridDim.x + blockIdx.x);
  const Block<kSplits> block{layer, hopper::shared_address(shared)};
  const int warp = hopper::uniform_warp();
  const bool reuses_stages = kSplits > 1 && layer.plan.reduction_buffer_reuses_stages;
  if (layer.launch_step == 0) hopper::let_next_kernel_start();
  // The first cluster barrier publishes the mbarriers. Each warp waits for it as late as it can, but a
  // producer does before it waits for a consumer: under racecheck, no warp passes until all have come.
  if (warp >= layer.consumer_warps) create_barriers(layer, block, warp == layer.consumer_warps);
  if (warp == layer.consumer_warps) {
    block.produce_weights();
  } else if (warp > layer.consumer_warps) {
    if (layer.plan.multicast_size > 1) hopper::cluster_wait();
    hopper::wait_for_previous_kernel();
    block.produce_activations();
  } else {
    hopper::cluster_arrive();
    Consumer<kTokens, kSplits, Out> consumer{layer, block, warp};
    hopper::cluster_wait();
    consumer.multiply();
    if (reuses_stages) hopper::cluster_arrive(), hopper::cluster_wait();
    if constexpr (kSplits > 1) consumer.reduce();
    consumer.finish();
    return;
  }
  if (reuses_stages) hopper::cluster_arrive();
  if (std::is_same_v<Out, e4m3> && warp == layer.consumer_warps) block.hand_over();
  if (reuses_stages) hopper::cluster_wait();
}

}  // namespace kb::fp8_mlp
