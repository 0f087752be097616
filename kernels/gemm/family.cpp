#include "gemm/family.h"

#include <numeric>

#include "gemm/race_tilings.h"
#include "gemm/skinny.h"
#include "gemm/tuned.h"

namespace kb::gemm {
namespace {

// Any longer, and a sum of i8 products could overflow i32.
constexpr int kMaxIntegerDepth = (1 << 17) - 1;

Problem describe(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  const auto [m, n, k, dtype, tf32, batch, layout, is_block_scaled, no_groups, no_group_rows] = sizes;
  if (is_block_scaled && (dtype != DType::e4m3 || layout != Layout::tn || batch > 1 || call.flag("bias")))
    throw UsageError("scaling=block needs dtype=e4m3 and layout=tn, and takes no batch or bias");
  if (is_block_scaled && int64_t{std::max(m, n)} * sizes.scales_along_k() > kMaxSize)
    throw UsageError("scaling=block takes at most ", kMaxSize, " scales");
  if (dtype == DType::i8 && call.flag("bias")) throw UsageError("dtype=i8 takes no bias");
  if (dtype == DType::i8 && k > kMaxIntegerDepth)
    throw UsageError("dtype=i8 needs K of at most ", kMaxIntegerDepth, ", or its sums could overflow");
  const auto matrices = [&](int64_t rows, int64_t columns, bool transposed) {
    Extents extents = transposed ? Extents{columns, rows} : Extents{rows, columns};
    if (sizes.batch > 1) extents.insert(extents.begin(), sizes.batch);
    return extents;
  };
  const auto operand = [&](const char* name, const Extents& extents, double stddev) {
    if (sizes.dtype == DType::i8) return input(name, sizes.dtype, extents, integers(-128, 128));
    return in_working_range(input(name, sizes.dtype, extents, normal(0, stddev)));
  };
  // The result has unit variance, but for e4m3, whose range is too narrow to scale b down.
  const double b_spread = dtype == DType::e4m3 ? 1 : 1 / std::sqrt(k);
  Problem problem{.tensors = {operand("a", matrices(m, k, sizes.a_is_k_by_m()), 1),
                              operand("b", matrices(n, k, sizes.b_is_k_by_n()), b_spread)},
                  .flops = 2.0 * batch * m * n * k,
                  .unit = dtype == DType::f32 && !tf32 ? cuda_cores() : tensor_cores(dtype)};
  if (call.flag("bias")) {
    problem.tensors.push_back(
        in_working_range(input("bias", sizes.out_dtype(), {n}, normal(0, 0.5 * b_spread * std::sqrt(k)))));
  }
  if (is_block_scaled) {
    problem.tensors.push_back(block_scales("a_scales", {m, sizes.scales_along_k()}));
    problem.tensors.push_back(block_scales("b_scales", {ceil_div(n, kScaleBlock), sizes.scales_along_k()}));
  }
  problem.tensors.push_back(output("out", sizes.out_dtype(), matrices(m, n, false), limit_for(sizes)));
  return problem;
}

Launch bind_reference(const Call& call) {
  return [sizes = sizes_of(call.dims()), tensors = tensors_of(call), stream = call.stream()] {
    launch_reference(sizes, tensors, stream);
  };
}

Launch bind_small(const Call& call) {
  return [sizes = sizes_of(call.dims()), tensors = tensors_of(call), stream = call.stream()] {
    launch_small(sizes, tensors, stream);
  };
}

Plan plan_skinny(const Sizes& sizes, const Call& row) {
  const auto bind_for = [sizes](const SkinnyPlan& plan) -> Bind {
    return [=](const Call& call) -> Launch {
      return [=, tensors = tensors_of(call), stream = call.stream()] {
        launch_skinny(sizes, tensors, plan, stream);
      };
    };
  };
  const SkinnyPlan plan = row.fastest(list_skinny_plans(sizes, row.multiprocessors()), bind_for);
  return {bind_for(plan), {{"tile", plan.text()}}};
}

Plan plan_persistent(const Sizes& sizes, const Call& row) {
  const auto bind_for = [sizes](const TilePlan& plan) -> Bind {
    return [=](const Call& call) {
      return bind_tuned(sizes, tensors_of(call), call.workspace(), call.prepared(), plan, call.stream());
    };
  };
  const TilePlan plan = race_tilings(row, sizes, traits_of(sizes), bind_for);
  Details details{{"tile", plan.text()}};
  if (sizes.dtype == DType::e4m3)
    details.set("promotion_interval", int64_t{sizes.is_block_scaled ? 1 : kPromotedKBlocks} * kTileRowBytes);
  if (sizes.is_split_f32()) details.set("products", "split bf16, three for each fp32 one");
  return {bind_for(plan), details};
}

Plan plan_tuned(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  Plan plan = sizes.is_block_scaled                            ? plan_persistent(sizes, row)
              : suits_cuda_cores(sizes, row.multiprocessors()) ? Plan{bind_small, {{"tile", "CUDA cores"}}}
              : suits_skinny(sizes)                            ? plan_skinny(sizes, row)
                                                               : plan_persistent(sizes, row);
  plan.details.set("fast_accumulation", false);
  return plan;
}

}  // namespace

Limit limit_for(const Sizes& sizes) {
  if (sizes.dtype == DType::i8) return {};
  // It passes operands that are cut to TF32 as well as those that are rounded, and fails bf16.
  if (sizes.tf32) return {.relative = 2e-3, .rms_fraction = 5e-3, .rel_l2 = 1e-3};
  if (sizes.dtype == DType::f32) return {.relative = 1e-4, .rms_fraction = 1e-4, .rel_l2 = 1e-5};
  // Tensor cores keep FP8 sums to about 14 bits between promotions.
  return {.ulps = 1,
          .rms_fraction = sizes.dtype == DType::e4m3 ? 1e-2 : 1e-3,
          .rel_l2 = 0.6 * ulp(sizes.out_dtype(), 1)};
}

// As weights, so that each side may lay them out as it likes before the clock starts.
TensorSpec block_scales(const char* name, const Extents& extents) {
  const int64_t count = std::reduce(extents.begin(), extents.end(), int64_t{1}, std::multiplies{});
  return weight(name, DType::f32, extents, [=](const Call& call) { fill_scales(call, name, count); });
}

Sizes sizes_of(const Dims& dims) {
  const bool tf32 = dims.choice("dtype") == "tf32";
  const std::string& layout = dims.choice("layout");
  return {.m = dims.as_int("M"),
          .n = dims.as_int("N"),
          .k = dims.as_int("K"),
          .dtype = tf32 ? DType::f32 : dtype_named(dims.choice("dtype")),
          .tf32 = tf32,
          .batch = dims.as_int("batch"),
          .layout = layout == "tn"   ? Layout::tn
                    : layout == "nn" ? Layout::nn
                                     : Layout::nt,
          .is_block_scaled = dims.choice("scaling") == "block"};
}

Tensors tensors_of(const Call& call) {
  return {call.tensor("a"),
          call.tensor("b"),
          call.optional("bias"),
          call.tensor("out"),
          call.optional<float>("a_scales"),
          call.optional<float>("b_scales")};
}

Family family() {
  return {
      .name = "gemm",
      .summary = "a GEMM with an optional bias, or with block scales",
      .dims = "M N K dtype=bf16|f16|e4m3|f32|tf32|i8 bias=false batch=1 layout=tn|nn|nt scaling=none|block",
      .describe = describe,
      .oracle = evaluate<double>,
      .oracle_fp32 = evaluate<float>,
      .implementations = {
          library_implementation(),
          {.name = "reference",
           .summary = "a warp an output, with block scales only",
           .bind = bind_reference,
           .supports =
               [](const Call& call) {
                 return call.choice("scaling") == "block" ? nullptr : "takes only scaling=block";
               },
           .on_request = true},
          {.name = "tuned",
           .summary = "a persistent Hopper kernel, or a skinny one for few rows",
           .plan = plan_tuned,
           .supports = needs_hopper,
           .workspace_bytes =
               [](const Call& call) {
                 return tuned_workspace_bytes(sizes_of(call.dims()), call.multiprocessors());
               },
           .prepared_bytes = [](const Call& call) { return tuned_prepared_bytes(sizes_of(call.dims())); },
           .kind = "tuned"}}};
}

}  // namespace kb::gemm
