#include "geglu/geglu.h"

namespace kbench::geglu {
namespace {

// The floor is 1e-4 at most, and less for data whose RMS is under 1.
Tolerance tolerance_for(DType dtype) {
  if (dtype == DType::f32) return {.relative = 1e-4, .rms_fraction = 1e-4, .floor_cap = 1e-4, .rel_l2 = 1e-5};
  return {.ulps = 2, .rms_fraction = 1e-4, .floor_cap = 1e-4, .rel_l2 = ulp(dtype, 1)};
}

Problem describe(const Dims& dims, std::string_view /*precision*/) {
  const auto [rows, width, dtype, tanh_form] = sizes_of(dims);
  if (dims.real("std") <= 0) throw UsageError("std must be positive");
  return {.tensors = {input("x", dtype, {rows, int64_t{2} * width}, normal(dims.real("std"))),
                      output("out", dtype, {rows, width}, tolerance_for(dtype))},
          .flops = 2.0 * rows * width};
}

Launch prepare_reference(const Call& call) {
  return [sizes = sizes_of(call.dims), x = call.tensor("x"), activated = call.workspace,
          out = call.tensor("out"),
          stream = call.stream] { launch_reference(sizes, x, activated, out, stream); };
}

MemoryNeeds reference_memory(const Dims& dims, const DeviceInfo& /*device*/) {
  return {.workspace = describe(dims, "").bytes_written()};
}

Plan plan_tuned(const Tuning& tuning) {
  const Sizes sizes = sizes_of(tuning.dims);
  const TilePlan plan = plan_tiles(sizes, tuning.device.multiprocessors);
  const auto prepare = [=](const Call& call) -> Launch {
    return [=, x = call.tensor("x"), out = call.tensor("out"), stream = call.stream] {
      launch_tuned(sizes, x, out, plan, stream);
    };
  };
  return {prepare, {{"tile", concat(plan.rows, " rows x ", plan.columns, " columns a thread")}}};
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  return {dims.as_int("R"), dims.as_int("D"), parse_enum<DType>(dims.choice("dtype")),
          dims.choice("gelu") == "tanh"};
}

Family family() {
  return {.name = "geglu",
          .summary = "GELU of one half of each row, times the other half",
          .dims = {size_dim("R"), size_dim("D"), choice_dim("dtype", {"bf16", "f32", "f16"}),
                   choice_dim("gelu", {"erf", "tanh"}), real_dim("std", 1)},
          .describe = describe,
          .oracle = evaluate<double>,
          .oracle_fp32 = evaluate<float>,
          .implementations = {{"tuned", "one pass, with 16-byte accesses", plan_tuned},
                              {.name = "reference",
                               .summary = "GELU, then the product, as an eager framework runs them",
                               .plan = fixed_plan(prepare_reference),
                               .memory = reference_memory}}};
}

}  // namespace kbench::geglu
