// relax's tuned implementations: the fused block, with the tilings of its two products chosen by timing.
#include "relax/fused.cuh"

namespace kbench::relax {
namespace {

template <int kPlanes>
MemoryNeeds memory(const Dims& dims, const DeviceInfo& /*device*/) {
  const FusedBuffers<kPlanes> buffers{sizes_of(dims), Arena(nullptr), Arena(nullptr)};
  return {buffers.workspace.used(), buffers.prepared.used()};
}

template <int kPlanes>
Plan plan_fused(const Tuning& tuning) {
  const Sizes sizes = sizes_of(tuning.dims);
  const auto tokens = static_cast<int>(sizes.tokens());
  const gemm::Sizes in{tokens, kWideWidths * sizes.width, sizes.width};
  const gemm::Sizes out{tokens, sizes.width, (kWideWidths - kQueriesAt) * sizes.width};
  const auto in_tiles = gemm::rank_tilings(in, tuning.device.multiprocessors);
  const auto out_tiles = gemm::rank_tilings(out, tuning.device.multiprocessors);
  const auto one_step = [](const FusedPlan& tiles) -> Prepare {
    return [=](const Call& call) { return bind_fused<kPlanes>(tiles, with_one_step(call)); };
  };
  FusedPlan plan{in_tiles.front(), out_tiles.front()};
  plan.in = fastest(tuning, in_tiles, [&](const gemm::TilePlan& tile) { return one_step({tile, plan.out}); });
  plan.out =
      fastest(tuning, out_tiles, [&](const gemm::TilePlan& tile) { return one_step({plan.in, tile}); });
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
