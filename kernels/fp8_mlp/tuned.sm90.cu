// Launches the tuned FP8 MLP: one kernel for each layer, the second starting while the first runs.
#include "common/launch.cuh"
#include "fp8_mlp/layer.cuh"

namespace kb::fp8_mlp {
namespace {

struct LayerOperands {
  int outputs;
  int depth;
  const void* activations;
  const void* weights;
  const bf16* bias;
  const float* activation_scale;
  const float* weight_scale;
  int launch_eighths = 0;
  Handover handover{};
};

// The first steps of each split of the weights, and all of the activations unless a kernel is writing them.
L2Prefetch l2_prefetch_of(const LayerSizes& sizes, const LayerPlan& plan, const LayerOperands& in,
                          bool is_first, unsigned blocks) {
  const int splits = sizes.depth % plan.splits == 0 ? plan.splits : 1;
  const int split_bytes = sizes.depth / splits;
  const unsigned lines =
      std::bit_floor<unsigned>(std::min(plan.early_steps * kStepBytes, split_bytes) / kTileRowBytes);
  if (lines == 0) return {};
  const int64_t run_bytes = int64_t{lines} * kTileRowBytes;
  const int64_t runs = is_first ? int64_t{sizes.tokens} * sizes.depth / run_bytes : 0;
  return {{in.activations, run_bytes, static_cast<unsigned>(runs)},
          {in.weights, split_bytes, static_cast<unsigned>(sizes.outputs) * splits},
          lines,
          blocks};
}

template <class Out>
Launch bind_layer(const LayerPlan& plan, int tokens, const LayerOperands& in, const float* hidden_scale,
                  Out* result, Stream stream) {
  const LayerSizes sizes{tokens, in.outputs, in.depth};
  const dim3 grid(row_tiles(sizes, plan) * plan.splits, ceil_div(tokens, plan.tokens()));
  const Layer layer{
      .l2_prefetch = l2_prefetch_of(sizes, plan, in, std::is_same_v<Out, e4m3>, grid.x * grid.y),
      .weights = make_tile_map({in.weights, DType::e4m3, in.outputs, in.depth}, plan.rows),
      .activations =
          make_tile_map({in.activations, DType::e4m3, tokens, in.depth}, plan.tokens() / plan.multicast_size),
      .plan = plan,
      .tile_tokens = plan.tokens(),
      .shared_tokens = plan.tokens() / plan.multicast_size,
      .consumer_warps = plan.warpgroups() * hopper::kWarpgroupThreads / kWarp,
      .k_block_bytes = plan.k_block_bytes(),
      .steps = sizes.steps(),
      .launch_step = sizes.steps() / plan.splits * in.launch_eighths / 8,
      .reduction_buffer_offset = plan.reduction_buffer_offset(),
      .barrier_offset = plan.barrier_offset(),
      .tokens = tokens,
      .outputs = in.outputs,
      .depth = in.depth,
      .bias = in.bias,
      .activation_scale = in.activation_scale,
      .weight_scale = in.weight_scale,
      .hidden_scale = hidden_scale,
      .result = result,
      .handover = in.handover};
  const LaunchShape shape{.grid = grid,
                          .block = dim3((layer.consumer_warps + kProducerWarps) * kWarp),
                          .shared_bytes = static_cast<size_t>(plan.shared_bytes()),
                          .cluster = static_cast<unsigned>(plan.splits * plan.multicast_size),
                          .dependent_launch = std::is_same_v<Out, bf16>};
  void (*kernel)(Layer) = nullptr;
  with_constant<8, 16, 24, 32, 48, 64, 128>(plan.group_tokens, [&](auto group_tokens) {
    with_constant<1, 2, 3, 4, 6, 8>(plan.splits, [&](auto splits) {
      constexpr int kGroupTokens = decltype(group_tokens)::value;
      if constexpr (is_built(std::is_same_v<Out, e4m3>, kGroupTokens, splits))
        kernel = run_layer<kGroupTokens, splits, Out>;
    });
  });
  allow_shared_bytes(kernel, hopper::kMaxSharedBytes);
  return [=] { launch_kernel(kernel, shape, stream, layer); };
}

}  // namespace

Launch bind_tuned(const Sizes& sizes, const Tensors& t, void* hidden, const TunedPlan& plan, Stream stream) {
  const Handover handover{reinterpret_cast<const char*>(t.w_down), sizes.n,        sizes.h, plan.down.splits,
                          plan.handed_steps * kStepBytes,          plan.hands_late};
  const LayerOperands up{sizes.h, sizes.k, t.x, t.w_up, t.b_up, t.s_x, t.s_up, plan.launch_eighths, handover};
  const LayerOperands down{sizes.n, sizes.h, hidden, t.w_down, t.b_down, t.s_hidden, t.s_down};
  return [first = bind_layer(plan.up, sizes.m, up, t.s_hidden, static_cast<e4m3*>(hidden), stream),
          second = bind_layer(plan.down, sizes.m, down, t.s_hidden, t.out, stream)] {
    first();
    second();
  };
}

}  // namespace kb::fp8_mlp
