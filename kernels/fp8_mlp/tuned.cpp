#include "fp8_mlp/tuned.h"

namespace kbench::fp8_mlp {
namespace {

std::string why_unsupported(const Dims& dims, const DeviceInfo& device) {
  const Sizes sizes = sizes_of(dims);
  if (sizes.m > kMostTokens)
    return concat("M=", sizes.m, " is over ", kMostTokens, ": it is built to stream weights");
  const std::string misaligned = why_misaligned(sizes);
  return misaligned.empty() ? hopper::why_unsupported(device) : misaligned;
}

std::string tile_text(const LayerPlan& plan) {
  return concat(plan.rows, " rows x ", plan.tokens(), " tokens, K split ", plan.splits, ", multicast ",
                plan.sharers, ", ", plan.stages, " stages of ", plan.depth * kTileRowBytes);
}

std::string handover_text(const TunedPlan& plan) {
  return concat("shared memory ", plan.up_eighths, "/8, launch at ", plan.launch_eighths, "/8, ",
                plan.handed_steps, " steps prefetched", plan.hands_late ? " late" : "");
}

Plan plan_tuned(const Tuning& tuning) {
  const Sizes sizes = sizes_of(tuning.dims);
  const auto prepare_for = [sizes](const TunedPlan& plan) -> Prepare {
    return [=](const Call& call) {
      return prepare_tuned(sizes, tensors_of(call), call.workspace, plan, call.stream);
    };
  };
  std::vector<TunedPlan> plans = first_plans(sizes, tuning.device.multiprocessors);
  for (TunedPlan& plan : plans) {
    for (const Aspect aspect : kTuningOrder) {
      plan = fastest(tuning, variations(sizes, tuning.device.multiprocessors, plan, aspect), prepare_for);
    }
  }
  const TunedPlan plan = fastest(tuning, plans, prepare_for);
  return {prepare_for(plan),
          {{"fused_bias_epilogue", true},
           {"fast_accumulation", false},
           {"promotion_interval", int64_t{kStepBytes}},
           {"up_tile", tile_text(plan.up)},
           {"down_tile", tile_text(plan.down)},
           {"handover", handover_text(plan)}}};
}

MemoryNeeds memory(const Dims& dims, const DeviceInfo& /*device*/) {
  return {.workspace = static_cast<size_t>(dims.size("M") * dims.size("H"))};
}

}  // namespace

Implementation tuned_implementation() {
  return {"tuned", "two overlapping Hopper kernels that stream the weights", plan_tuned, why_unsupported,
          memory};
}

}  // namespace kbench::fp8_mlp
