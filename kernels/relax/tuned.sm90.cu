// relax's tuned implementations: the fused block, with the tilings of its two GEMMs chosen by timing.
#include "relax/family.h"
#include "relax/fused.cuh"

namespace kb::relax {
namespace {

template <int kBf16Parts>
FusedBuffers<kBf16Parts> buffers_of(const Sizes& sizes, const Call& call) {
  return {sizes, Arena(call.workspace()), Arena(call.prepared())};
}

template <int kBf16Parts>
Bind bind_for(const Sizes& sizes, const FusedPlan& plan) {
  return [=](const Call& call) {
    return bind_fused(buffers_of<kBf16Parts>(sizes, call), tensors_of(call), plan, call.stream());
  };
}

// Attention reads the first columns of the wide activations. They are made last, so that they are still in
// L2, and for as many tokens at once as L2 can keep the operand of.
std::vector<gemm::TilePlan> rank_in_tilings(const gemm::Sizes& sizes, int bf16_parts, const Call& row) {
  std::vector<gemm::TilePlan> plans = gemm::rank_tilings(sizes, {}, row.multiprocessors());
  for (gemm::TilePlan& plan : plans) {
    const size_t tile_bytes = sizeof(bf16) * bf16_parts * plan.cta_tile.rows * sizes.k;
    plan.raster_group_tiles =
        std::max(plan.raster_group_tiles, static_cast<int>(row.l2_bytes() / 4 / tile_bytes));
    plan.last_columns_first = true;
  }
  return plans;
}

template <int kBf16Parts>
Plan plan_fused(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  const auto tokens = static_cast<int>(sizes.tokens());
  const bool projects = kBf16Parts == 1 && attention::suits_projection(sizes, row.multiprocessors());
  const gemm::Sizes in{tokens, (kWideWidths - (projects ? kHiddenAt : 0)) * sizes.width, sizes.width};
  const gemm::Sizes out{tokens, sizes.width, (kWideWidths - kQueriesAt) * sizes.width};
  const auto in_tiles = rank_in_tilings(in, kBf16Parts, row);
  const auto out_tiles = gemm::rank_tilings(out, {}, row.multiprocessors());
  const auto few_steps = [&](const FusedPlan& tiles) {
    return bind_for<kBf16Parts>(with_few_steps(sizes), tiles);
  };
  FusedPlan plan{in_tiles.front(), out_tiles.front(), projects};
  plan.in = row.fastest(in_tiles,
                        [&](const gemm::TilePlan& tile) { return few_steps({tile, plan.out, projects}); });
  plan.out = row.fastest(out_tiles,
                         [&](const gemm::TilePlan& tile) { return few_steps({plan.in, tile, projects}); });
  return {bind_for<kBf16Parts>(sizes, plan),
          {{"in_tile", plan.in.text()},
           {"out_tile", plan.out.text()},
           {"attention", projects ? "in its projection" : "after its projection"},
           {"products", kBf16Parts == 1 ? "bf16" : "split bf16, three for each fp32 one"},
           {"untimed", "folds the norms' gains and biases into the weights"}}};
}

template <int kBf16Parts>
Implementation fused_in(const char* name, const char* summary, const char* precision, const char* baseline) {
  const auto buffers = [](const Call& call) { return buffers_of<kBf16Parts>(sizes_of(call.dims()), call); };
  return {.name = name,
          .summary = summary,
          .plan = plan_fused<kBf16Parts>,
          .supports = needs_hopper,
          .workspace_bytes = [=](const Call& call) { return buffers(call).workspace.used(); },
          .prepared_bytes = [=](const Call& call) { return buffers(call).prepared.used(); },
          .precision = precision,
          .kind = "tuned",
          .baseline = baseline};
}

}  // namespace

Implementation tuned_implementation(DType dtype) {
  if (dtype == DType::bf16)
    return fused_in<1>("tuned_bf16", "four fused Hopper kernels a step", "bf16", "reference_bf16");
  return fused_in<2>("tuned", "the fused kernels, with each operand split in two bf16 parts", "fp32",
                     "reference");
}

}  // namespace kb::relax
