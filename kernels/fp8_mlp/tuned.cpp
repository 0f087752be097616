#include "fp8_mlp/tuned.h"

#include "fp8_mlp/family.h"
#include "fp8_mlp/tiled.h"
#include "gemm/race_tilings.h"

namespace kb::fp8_mlp {
namespace {

Reason supports(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  const std::string misaligned = why_misaligned(sizes);
  return misaligned.empty() ? needs_hopper(call) : misaligned;
}

std::string tile_text(const LayerPlan& plan) {
  return concat(plan.rows, " rows x ", plan.tokens(), " tokens, K split ", plan.splits, ", multicast ",
                plan.multicast_size, ", ", plan.stages, " stages of ", plan.depth * kTileRowBytes);
}

std::string handover_text(const TunedPlan& plan) {
  return concat("shared memory ", plan.up_eighths, "/8, launch at ", plan.launch_eighths, "/8, ",
                plan.handed_steps, " steps prefetched", plan.hands_late ? " late" : "");
}

Plan plan_streamed(const Sizes& sizes, const Call& row) {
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
          {{"up_tile", tile_text(plan.up)},
           {"down_tile", tile_text(plan.down)},
           {"handover", handover_text(plan)}}};
}

Plan plan_tiled(const Sizes& sizes, const Call& row) {
  const auto bind_for = [sizes](const TiledPlan& plan) -> Bind {
    return [=](const Call& call) {
      return bind_tiled(sizes, tensors_of(call), call.workspace(), plan, call.stream());
    };
  };
  TiledPlan plan{{}, gemm::rank_tilings(down_gemm(sizes), kDownTraits, row.multiprocessors()).front()};
  plan.up = gemm::race_tilings(row, up_gemm(sizes), kUpTraits,
                               [&](const gemm::TilePlan& up) { return bind_for({up, plan.down}); });
  plan.down = gemm::race_tilings(row, down_gemm(sizes), kDownTraits,
                                 [&](const gemm::TilePlan& down) { return bind_for({plan.up, down}); });
  return {bind_for(plan), {{"up_tile", plan.up.text()}, {"down_tile", plan.down.text()}}};
}

// The two add in different orders, so a rule and not a clock chooses. Small layers gain more from the
// streamed kernels' short start than from larger tiles.
bool is_bound_by_mmas(const Sizes& sizes, int multiprocessors) {
  constexpr int kLargestTile = 128;  // in tokens and in rows
  const bool takes_one_wave =
      int64_t{ceil_div(sizes.m, kLargestTile)} * ceil_div(sizes.h, kLargestTile) <= multiprocessors;
  const double min_flops = takes_one_wave ? 8e9 : 4e9;
  return sizes.m > kMaxTokens ||
         (sizes.m > kLargestTile && 2.0 * sizes.m * sizes.h * (1.0 * sizes.k + sizes.n) > min_flops);
}

Plan plan_tuned(const Call& row) {
  static_assert(kStepBytes == gemm::kPromotedKBlocks * kTileRowBytes);
  const Sizes sizes = sizes_of(row.dims());
  Plan plan =
      is_bound_by_mmas(sizes, row.multiprocessors()) ? plan_tiled(sizes, row) : plan_streamed(sizes, row);
  plan.details.merge({{"fused_bias_epilogue", true},
                      {"fast_accumulation", false},
                      {"promotion_interval", int64_t{kStepBytes}}});
  return plan;
}

size_t tuned_workspace_bytes(const Call& call) { return call.size("M") * call.size("H"); }

}  // namespace

Implementation tuned_implementation() {
  return {.name = "tuned",
          .summary = "two overlapping Hopper kernels, one for each layer",
          .plan = plan_tuned,
          .supports = supports,
          .workspace_bytes = tuned_workspace_bytes,
          .kind = "tuned"};
}

}  // namespace kb::fp8_mlp
