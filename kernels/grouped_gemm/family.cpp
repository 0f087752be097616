#include "grouped_gemm/family.h"

#include "gemm/family.h"
#include "gemm/race_tilings.h"
#include "grouped_gemm/tuned.h"

namespace kb::grouped_gemm {
namespace {

constexpr int64_t kMaxRows = 1 << 24;

void require_valid(const Call& call) {
  if (call.size("top_k") > call.size("experts")) throw UsageError("top_k must be at most experts");
  if (call.size("tokens") * call.size("top_k") > kMaxRows)
    throw UsageError("tokens * top_k must be at most ", kMaxRows);
  if (call.size("N") % 8 != 0 || call.size("K") % 16 != 0)
    throw UsageError("N must be a multiple of 8, and K of 16");
  if (call.real("skew") < 0) throw UsageError("skew must not be negative");
}

Problem describe(const Call& call) {
  require_valid(call);
  const Sizes sizes = sizes_of(call.dims());
  const std::vector<int> offsets = routed_offsets(call.dims());
  double used_experts = 0;
  for (int expert = 0; expert < sizes.experts; ++expert)
    used_experts += offsets[expert + 1] > offsets[expert] ? 1 : 0;
  const auto of_used_experts = [&](TensorSpec spec) {
    const double bytes = static_cast<double>(spec.bytes()) * used_experts / sizes.experts;
    return std::move(spec).touching(bytes);
  };
  const double b_spread = sizes.is_block_scaled() ? 1 : 1 / std::sqrt(sizes.k);
  const auto filling = [](Routing routing) {
    return [routing](const Call& filled) { fill_offsets(filled, routing); };
  };
  // The offsets are a weight because cuBLAS needs them on the host.
  Problem problem{.tensors = {in_working_range(input("a", sizes.dtype, {sizes.rows(), sizes.k})),
                              of_used_experts(weight("b", sizes.dtype, {sizes.experts, sizes.n, sizes.k},
                                                     normal(0, b_spread))),
                              weight("offsets", DType::i32, {sizes.experts + 1}, filling(Routing::timed))
                                  .changing(filling(Routing::other))},
                  .flops = 2.0 * sizes.rows() * sizes.n * sizes.k,
                  .unit = tensor_cores(sizes.dtype)};
  if (sizes.is_block_scaled()) {
    problem.tensors.push_back(gemm::block_scales("a_scales", {sizes.rows(), sizes.scales_along_k()}));
    problem.tensors.push_back(of_used_experts(
        gemm::block_scales("b_scales", {sizes.experts, sizes.scales_along_n(), sizes.scales_along_k()})));
  }
  problem.tensors.push_back(
      output("out", DType::bf16, {sizes.rows(), sizes.n}, gemm::limit_for(planned_sizes(sizes))));
  return problem;
}

Launch bind_reference(const Call& call) {
  return [sizes = sizes_of(call.dims()), tensors = tensors_of(call), stream = call.stream()] {
    launch_reference(sizes, tensors, stream);
  };
}

Plan plan_tuned(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  const auto bind_for = [sizes](const gemm::TilePlan& plan) -> Bind {
    return [=](const Call& call) {
      return bind_tuned(sizes, tensors_of(call), call.prepared(), plan, call.stream());
    };
  };
  const gemm::Sizes planned = planned_sizes(sizes);
  const gemm::TilePlan plan = race_tilings(row, planned, traits_of(planned), bind_for);
  return {bind_for(plan), {{"tile", plan.text()}, {"counts", "read on the device"}}};
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  return {dims.as_int("tokens"), dims.as_int("experts"), dims.as_int("top_k"),
          dims.as_int("N"),      dims.as_int("K"),       dtype_named(dims.choice("dtype"))};
}

Tensors tensors_of(const Call& call) { return {gemm::tensors_of(call), call.tensor<int>("offsets")}; }

Family family() {
  return {
      .name = "grouped_gemm",
      .summary = "the GEMM of a mixture of experts, each with its own rows and weights",
      .dims = concat("tokens experts(1..", kMaxExperts, ") top_k N K dtype=bf16|e4m3 skew=0.0"),
      .describe = describe,
      .oracle = evaluate<double>,
      .oracle_fp32 = evaluate<float>,
      .implementations = {
          library_implementation(),
          {.name = "reference", .summary = "a warp an output", .bind = bind_reference, .on_request = true},
          {.name = "tuned",
           .summary = "the persistent Hopper GEMM, which reads the offsets on the device",
           .plan = plan_tuned,
           .supports = needs_hopper,
           .prepared_bytes =
               [](const Call& call) { return prepared_scales(sizes_of(call.dims()), nullptr).bytes; },
           .kind = "tuned"}}};
}

}  // namespace kb::grouped_gemm
