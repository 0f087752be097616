// relax's tuned implementations: the fused block, with the tilings of its two products chosen by timing.
#include "relax/fused.cuh"

namespace kbench::relax {
namespace {

template <int kPlanes>
MemoryNeeds memory(const Dims& dims, const DeviceInfo& /*device*/) {
  const FusedBuffers<kPlanes> buffers{sizes_of(dims), Arena(nullptr), Arena(nullptr)};
  return {buffers.workspace.used(), buffers.prepared.used()};
}

// Attention reads the first columns of the wide activations. They are made last, so that they are still in
// L2, and for as many tokens at once as L2 can keep the operand of.
std::vector<gemm::TilePlan> rank_in_tilings(const gemm::Sizes& sizes, int planes, const DeviceInfo& device) {
  std::vector<gemm::TilePlan> plans = gemm::rank_tilings(sizes, device.multiprocessors);
  for (gemm::TilePlan& plan : plans) {
    const size_t tile_bytes = sizeof(bf16) * planes * plan.tile.rows * sizes.k;
    plan.patch_tiles = std::max(plan.patch_tiles, static_cast<int>(device.l2_bytes / 4 / tile_bytes));
    plan.last_columns_first = true;
  }
  return plans;
}

template <int kPlanes>
Plan plan_fused(const Tuning& tuning) {
  const Sizes sizes = sizes_of(tuning.dims);
  const auto tokens = static_cast<int>(sizes.tokens());
  const gemm::Sizes in{tokens, kWideWidths * sizes.width, sizes.width};
  const gemm::Sizes out{tokens, sizes.width, (kWideWidths - kQueriesAt) * sizes.width};
  const auto in_tiles = rank_in_tilings(in, kPlanes, tuning.device);
  const auto out_tiles = gemm::rank_tilings(out, tuning.device.multiprocessors);
  const auto few_steps = [](const FusedPlan& tiles) -> Prepare {
    return [=](const Call& call) { return bind_fused<kPlanes>(tiles, with_few_steps(call)); };
  };
  FusedPlan plan{in_tiles.front(), out_tiles.front()};
  plan.in =
      fastest(tuning, in_tiles, [&](const gemm::TilePlan& tile) { return few_steps({tile, plan.out}); });
  plan.out =
      fastest(tuning, out_tiles, [&](const gemm::TilePlan& tile) { return few_steps({plan.in, tile}); });
  return {[=](const Call& call) { return bind_fused<kPlanes>(plan, call); },
          {{"in_tile", plan.in.text()}, {"out_tile", plan.out.text()}}};
}

}  // namespace

Implementation tuned_implementation(DType dtype) {
  const auto why_unsupported = [](const Dims&, const DeviceInfo& device) {
    return hopper::why_unsupported(device);
  };
  if (dtype == DType::bf16) {
    return {"tuned_bf16",    "four fused Hopper kernels a step",
            plan_fused<1>,   why_unsupported,
            memory<1>,       "bf16",
            "reference_bf16"};
  }
  return {"tuned",       "the fused kernels, with each operand split in two bf16 parts",
          plan_fused<2>, why_unsupported,
          memory<2>,     "fp32"};
}

}  // namespace kbench::relax
