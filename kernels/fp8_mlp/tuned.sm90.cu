// One layer of the FP8 MLP, launched twice. With few tokens the job is to stream the weights, so it is bound
// by memory and by latency, not by the tensor cores.
//
// - Weights fill wgmma's 64 rows and tokens are its columns, so tokens pad only to a multiple of 8.
// - A layer has too few row tiles for the card, so a cluster splits K. Its blocks send each other partial
//   sums through shared memory and add them in a fixed order, which keeps the bits the same on every run.
// - The second launch starts early. It loads its weights while the first runs, and waits only for the
//   activations, so the plan leaves room for a block of each on an SM.
#include "common/activations.cuh"
#include "common/launch.cuh"
#include "common/tma.cuh"
#include "common/wgmma.cuh"
#include "fp8_mlp/tuned.h"

namespace kbench::fp8_mlp {
namespace {

using namespace hopper;

constexpr int kConsumerBarrier = 1;

struct Layer {
  CUtensorMap weights;
  CUtensorMap activations;
  LayerPlan plan;
  int tokens;
  int outputs;
  int depth;
  const char* raw_weights;
  const bf16* bias;
  const float* activation_scale;
  const float* weight_scale;
  const float* hidden_scale;  // null in the second layer
  void* result;
};

// A block's share of a layer, and its shared memory.
struct Block {
  int split;
  int sharer;
  int first_row;
  int first_token;
  int first_slice;
  int slices;
  int consumers;
  char* memory;
  uint32_t stages;
  Barrier filled;
  Barrier drained;
  Barrier inbox_filled;

  __device__ Block(const Layer& layer, char* shared) : memory(shared), stages(shared_address(shared)) {
    const LayerPlan& plan = layer.plan;
    const int split_bits = __ffs(plan.splits) - 1;
    const int row_tile = static_cast<int>(blockIdx.x >> split_bits);
    const int all_slices = ceil_div(layer.depth, kTileRowBytes);
    split = static_cast<int>(blockIdx.x) & (plan.splits - 1);
    sharer = row_tile & (plan.sharers - 1);
    first_row = row_tile * plan.rows;
    first_token = static_cast<int>(blockIdx.y) * plan.tokens;
    first_slice = all_slices * split >> split_bits;
    slices = (all_slices * (split + 1) >> split_bits) - first_slice;
    consumers = static_cast<int>(blockDim.x) - kWarp;
    filled = {stages + plan.barrier_offset()};
    drained = filled[plan.stages];
    inbox_filled = drained[plan.stages];
  }

  __device__ int column_of(int slice) const { return (first_slice + slice) * kTileRowBytes; }

  __device__ int owned_groups(const LayerPlan& plan) const {
    return max(0, min(plan.groups_per_block(), plan.tokens / kTokenGroup - split * plan.groups_per_block()));
  }
};

struct Producer {
  const Layer& layer;
  const Block& block;

  __device__ void load_weights(int slice, uint32_t stage) const {
    block.filled[stage].arrive_expecting(layer.plan.stage_bytes());
    load_tile(block.stages + stage * layer.plan.stage_bytes(), layer.weights, block.first_row,
              block.column_of(slice), block.filled[stage]);
  }

  __device__ void load_activations(int slice, uint32_t stage, int own_tokens, uint16_t sharing_ranks) const {
    const LayerPlan& plan = layer.plan;
    const int token = block.sharer * own_tokens;
    const uint32_t destination =
        block.stages + stage * plan.stage_bytes() + (plan.rows + token) * kTileRowBytes;
    if (plan.sharers == 1) {
      load_tile(destination, layer.activations, block.first_token, block.column_of(slice),
                block.filled[stage]);
    } else {
      multicast_tile(destination, layer.activations, block.first_token + token, block.column_of(slice),
                     block.filled[stage], sharing_ranks);
    }
  }

  // Needs nothing from other blocks or from the kernel before.
  __device__ void start_weights() const {
    const int resident = min(block.slices, layer.plan.stages);
    for (int slice = 0; slice < resident; ++slice) load_weights(slice, slice);
  }

  __device__ void prefetch_rest() const {
    if (layer.plan.prefetch != 1) return;
    for (int slice = layer.plan.stages; slice < block.slices; ++slice) {
      prefetch_tile(layer.weights, block.first_row, block.column_of(slice));
    }
  }

  __device__ void run() const {
    const LayerPlan& plan = layer.plan;
    const bool is_first_layer = layer.hidden_scale != nullptr;
    const int own_tokens = plan.tokens >> (__ffs(plan.sharers) - 1);
    uint16_t ranks = 0;
    for (int sharer = 0; sharer < plan.sharers; ++sharer) ranks |= 1 << (sharer * plan.splits + block.split);
    if (!is_first_layer) {
      prefetch_rest();
      wait_for_previous_kernel();
    }
    const int resident = min(block.slices, plan.stages);
    for (int slice = 0; slice < resident; ++slice) load_activations(slice, slice, own_tokens, ranks);
    if (is_first_layer) prefetch_rest();
    RingCursor cursor;
    for (int slice = resident; slice < block.slices; ++slice, cursor.advance(plan.stages)) {
      block.drained[cursor.stage].wait(cursor.parity);
      load_weights(slice, cursor.stage);
      load_activations(slice, cursor.stage, own_tokens, ranks);
    }
    let_next_kernel_start();
  }
};

// The tensor cores keep FP8 sums in less than fp32, so they are moved out every few slices.
template <int kCount>
__device__ void multiply(const Layer& layer, const Block& block, float (&totals)[kCount]) {
  const LayerPlan& plan = layer.plan;
  const uint32_t own_rows = threadIdx.x / kWarpgroupThreads * kWarpgroupRows * kTileRowBytes;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  RingCursor cursor;
  RingCursor freed;
  float sums[kCount];
  const auto start = [&](bool accumulate) {
    block.filled[cursor.stage].wait(cursor.parity);
    const uint32_t stage = block.stages + cursor.stage * plan.stage_bytes();
    start_product<e4m3>(sums, stage + own_rows, stage + plan.rows * kTileRowBytes, accumulate);
    cursor.advance(plan.stages);
  };
  // A stage that will not be filled again is not handed back, so no block signals one that has ended.
  const auto hand_back = [&](int slice) {
    if (slice + plan.stages < block.slices && lane < plan.sharers) {
      block.drained[freed.stage].arrive_in_block(lane * plan.splits + block.split);
    }
    freed.advance(plan.stages);
  };
  for (int slice = 0; slice < block.slices;) {
    const int end = min(slice + plan.promote, block.slices);
    start(false);
    for (; slice + 1 < end; ++slice) {
      start(true);
      wait_for_products<1>();
      hand_back(slice);
    }
    wait_for_products<0>();
    hand_back(slice++);
    pin(sums);
#pragma unroll
    for (int i = 0; i < kCount; ++i) totals[i] += sums[i];
  }
}

// An inbox is [owned group][split][consumer], of four sums each.
template <int kCount>
__device__ void send_partial_sums(const LayerPlan& plan, const Block& block, const float (&totals)[kCount]) {
  const int groups = plan.groups_per_block();
  const uint32_t slot =
      block.stages + plan.inbox_offset() + block.split * plan.fragment_bytes() + threadIdx.x * 16;
  int owner = block.sharer * plan.splits;
  int group = 0;
#pragma unroll
  for (int i = 0; i < kCount; i += 4) {
    send(slot + group * plan.splits * plan.fragment_bytes(), block.inbox_filled, owner, totals + i);
    if (++group == groups) group = 0, ++owner;
  }
}

// A consumer's scales and the biases of its two rows, loaded before they are needed.
struct RowConstants {
  int row;
  float activation_scale;
  float weight_scale;
  float hidden_scale;
  bf16 bias[2];

  __device__ RowConstants(const Layer& layer, const Block& block)
      : row(static_cast<int>(threadIdx.x / kWarp * 16 + threadIdx.x % kWarp / 4)),
        activation_scale(__ldg(layer.activation_scale)),
        weight_scale(__ldg(layer.weight_scale)),
        hidden_scale(layer.hidden_scale == nullptr ? 1 : __ldg(layer.hidden_scale)) {
    for (int half = 0; half < 2; ++half) {
      bias[half] = __ldg(layer.bias + min(block.first_row + row + 8 * half, layer.outputs - 1));
    }
  }
};

template <class Out>
__device__ void finish(const Layer& layer, const Block& block, const RowConstants& constants) {
  const LayerPlan& plan = layer.plan;
  const int groups = block.owned_groups(plan);
  const float scale = constants.activation_scale * constants.weight_scale;
  const float to_hidden = 1 / constants.hidden_scale;
  const int pitch = plan.outbox_pitch();
  char* __restrict__ outbox = block.memory + plan.outbox_offset();
  const float4* __restrict__ inbox =
      reinterpret_cast<const float4*>(block.memory + plan.inbox_offset()) + threadIdx.x;
  block.inbox_filled.wait(0);

  // Two groups at a time, for more independent work between a load and its use.
  constexpr int kBatch = 2;
  for (int first = 0; first < groups; first += kBatch) {
    float sums[kBatch][4] = {};
#pragma unroll 4
    for (int split = 0; split < plan.splits; ++split) {
#pragma unroll
      for (int g = 0; g < kBatch; ++g) {
        const float4 part = inbox[(min(first + g, groups - 1) * plan.splits + split) * block.consumers];
        sums[g][0] += part.x, sums[g][1] += part.y, sums[g][2] += part.z, sums[g][3] += part.w;
      }
    }
#pragma unroll
    for (int i = 0; i < kBatch * 4; ++i) {
      float value = fmaf(sums[i / 4][i % 4], scale, float(constants.bias[i % 4 / 2]));
      if constexpr (std::is_same_v<Out, e4m3>) value = fast_gelu_tanh(value) * to_hidden;
      const int token =
          min(first + i / 4, groups - 1) * kTokenGroup + static_cast<int>(threadIdx.x % 4) * 2 + i % 2;
      Pack<Out, 1>::from({value}).store(reinterpret_cast<Out*>(outbox + token * pitch) + constants.row +
                                        i % 4 / 2 * 8);
    }
  }
  sync_named(kConsumerBarrier, block.consumers);

  constexpr int kPerWord = 16 / sizeof(Out);
  const int word_bits = __ffs(plan.warpgroups() * kWarpgroupRows / kPerWord) - 1;
  const int first_token = block.first_token + block.split * plan.groups_per_block() * kTokenGroup;
  const int tokens = min(groups * kTokenGroup, layer.tokens - first_token);
  const int word = static_cast<int>(threadIdx.x) & ((1 << word_bits) - 1);
  if (word * kPerWord >= min(plan.rows, layer.outputs - block.first_row)) return;
  Out* result = static_cast<Out*>(layer.result) + block.first_row + word * kPerWord;
  for (int token = static_cast<int>(threadIdx.x >> word_bits); token < tokens;
       token += block.consumers >> word_bits) {
    *reinterpret_cast<uint4*>(result + int64_t{first_token + token} * layer.outputs) =
        *reinterpret_cast<const uint4*>(outbox + token * pitch + word * 16);
  }
}

__device__ void warm_l2(const Layer& layer, const Block& block) {
  const LayerPlan& plan = layer.plan;
  if (plan.prefetch < 2) return;
  const int row = static_cast<int>(threadIdx.x / 2);
  if (row >= min(plan.rows, layer.outputs - block.first_row)) return;
  const char* weights = layer.raw_weights + int64_t{block.first_row + row} * layer.depth;
  const int slices = plan.prefetch == 4 ? min(block.slices, plan.stages) : block.slices;
  for (int slice = static_cast<int>(threadIdx.x % 2); slice < slices; slice += 2) {
    if (plan.prefetch == 3)
      asm volatile("prefetch.global.L2 [%0];"
                   :
                   : "l"(weights + min(block.column_of(slice) + 64, layer.depth - 16)));
    asm volatile("prefetch.global.L2 [%0];" : : "l"(weights + block.column_of(slice)));
  }
}

template <int kTokens>
__global__ void __launch_bounds__(2 * kWarpgroupThreads + kWarp)
    run_layer(const __grid_constant__ Layer layer) {
  extern __shared__ __align__(kSwizzleAlignment) char shared[];
  const LayerPlan& plan = layer.plan;
  const Block block(layer, shared);
  const int producer_lane = static_cast<int>(threadIdx.x) - block.consumers;
  const Producer producer{layer, block};
  if (!plan.release_late) let_next_kernel_start();
  if (producer_lane >= 0) {
    if (producer_lane == 0) {
      prefetch_map(layer.weights);
      prefetch_map(layer.activations);
      block.inbox_filled.init(1);
      block.inbox_filled.arrive_expecting(block.owned_groups(plan) * plan.splits * plan.fragment_bytes());
    }
    if (producer_lane < plan.stages) {
      block.filled[producer_lane].init(1);
      block.drained[producer_lane].init(plan.sharers * block.consumers / kWarp);
    }
    publish_barriers();
  } else {
    warm_l2(layer, block);
  }
  __syncthreads();
  // Other blocks may touch these barriers once this cluster barrier is passed. Each thread waits for it as
  // late as it can.
  cluster_arrive();

  if (producer_lane >= 0) {
    if (producer_lane == 0) producer.start_weights();
    if (plan.sharers > 1) cluster_wait();
    if (producer_lane == 0) producer.run();
    if (plan.sharers == 1) cluster_wait();
    if (plan.inbox_reuses_stages) cluster_arrive(), cluster_wait();
    return;
  }
  const RowConstants constants(layer, block);
  cluster_wait();
  float totals[kTokens / 2] = {};
  multiply(layer, block, totals);
  if (plan.inbox_reuses_stages) cluster_arrive(), cluster_wait();
  send_partial_sums(plan, block, totals);
  if (block.owned_groups(plan) == 0) return;
  if (layer.hidden_scale != nullptr) return finish<e4m3>(layer, block, constants);
  finish<bf16>(layer, block, constants);
}

Launch bind_layer(Layer layer, const void* activations, const void* weights, Stream stream) {
  const LayerPlan& plan = layer.plan;
  layer.raw_weights = static_cast<const char*>(weights);
  layer.weights = make_tensor_map({weights, DType::e4m3, layer.outputs, layer.depth}, plan.rows);
  layer.activations =
      make_tensor_map({activations, DType::e4m3, layer.tokens, layer.depth}, plan.tokens / plan.sharers);
  const LaunchShape shape{
      .grid = dim3(round_up(ceil_div(layer.outputs, plan.rows), plan.sharers) * plan.splits,
                   ceil_div(layer.tokens, plan.tokens)),
      .block = dim3(plan.warpgroups() * kWarpgroupThreads + kWarp),
      .shared_bytes = static_cast<size_t>(plan.shared_bytes()),
      .cluster = static_cast<unsigned>(plan.splits * plan.sharers),
      .early_start = layer.hidden_scale == nullptr};
  void (*kernel)(Layer) = nullptr;
  with_constant<8, 16, 32, 48, 64, 96, 128>(plan.tokens, [&](auto tokens) { kernel = run_layer<tokens>; });
  allow_shared_bytes(kernel, kMostSharedBytes);
  return [=] { launch_kernel(kernel, shape, stream, layer); };
}

}  // namespace

Launch prepare_tuned(const Sizes& sizes, const Tensors& tensors, void* hidden, const TunedPlan& plan,
                     Stream stream) {
  const Layer up{{},      {},           plan.up,     sizes.m,      sizes.h,          sizes.k,
                 nullptr, tensors.b_up, tensors.s_x, tensors.s_up, tensors.s_hidden, hidden};
  const Layer down{{},      {},         plan.down,      sizes.m,          sizes.n,
                   sizes.h, nullptr,    tensors.b_down, tensors.s_hidden, tensors.s_down,
                   nullptr, tensors.out};
  return [first = bind_layer(up, tensors.x, tensors.w_up, stream),
          second = bind_layer(down, hidden, tensors.w_down, stream)] {
    first();
    second();
  };
}

}  // namespace kbench::fp8_mlp
