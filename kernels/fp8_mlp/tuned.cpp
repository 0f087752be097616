#include "fp8_mlp/tuned.h"

#include "fp8_mlp/family.h"

namespace kb::fp8_mlp {
namespace {

Reason supports(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  if (sizes.m > kMostTokens)
    return concat("M=", sizes.m, " is over ", kMostTokens, ": it is built to stream weights");
  const std::string misaligned = why_misaligned(sizes);
  return misaligned.empty() ? needs_hopper(call) : misaligned;
}

std::string tile_text(const LayerPlan& plan) {
  return concat(plan.rows, " rows x ", plan.tokens(), " tokens, K split ", plan.splits, ", multicast ",
                plan.sharers, ", ", plan.stages, " stages of ", plan.depth * kTileRowBytes);
}

std::string handover_text(const TunedPlan& plan) {
  return concat("shared memory ", plan.up_eighths, "/8, launch at ", plan.launch_eighths, "/8, ",
                plan.handed_steps, " steps prefetched", plan.hands_late ? " late" : "");
}

Plan plan_tuned(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  const auto bind_for = [sizes](const TunedPlan& plan) -> Bind {
    return [=](const Call& call) {
      return bind_tuned(sizes, tensors_of(call), call.workspace(), plan, call.stream());
    };
  };
  std::vector<TunedPlan> plans = first_plans(sizes, row.multiprocessors());
  for (TunedPlan& plan : plans) {
    for (const Aspect aspect : kTuningOrder) {
      plan = row.fastest(variations(sizes, row.multiprocessors(), plan, aspect), bind_for);
    }
  }
  const TunedPlan plan = row.fastest(plans, bind_for);
  return {bind_for(plan),
          {{"fused_bias_epilogue", true},
           {"fast_accumulation", false},
           {"promotion_interval", int64_t{kStepBytes}},
           {"up_tile", tile_text(plan.up)},
           {"down_tile", tile_text(plan.down)},
           {"handover", handover_text(plan)}}};
}

size_t hidden_bytes(const Call& call) { return call.size("M") * call.size("H"); }

}  // namespace

Implementation tuned_implementation() {
  return {.name = "tuned",
          .summary = "two overlapping Hopper kernels that stream the weights",
          .plan = plan_tuned,
          .supports = supports,
          .workspace_bytes = hidden_bytes,
          .kind = "tuned"};
}

}  // namespace kb::fp8_mlp
