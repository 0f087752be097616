#include "geglu/family.h"

namespace kb::geglu {
namespace {

// The floor is 1e-4 at most, and less for data whose RMS is under 1.
Limit limit_for(DType dtype) {
  if (dtype == DType::f32) return {.relative = 1e-4, .rms_fraction = 1e-4, .floor_cap = 1e-4, .rel_l2 = 1e-5};
  return {.ulps = 2, .rms_fraction = 1e-4, .floor_cap = 1e-4, .rel_l2 = ulp(dtype, 1)};
}

Problem describe(const Call& call) {
  const auto [rows, width, dtype, tanh_form] = sizes_of(call.dims());
  if (call.real("std") <= 0) throw UsageError("std must be positive");
  return {.tensors = {in_working_range(
                          input("x", dtype, {rows, int64_t{2} * width}, normal(0, call.real("std")))),
                      output("out", dtype, {rows, width}, limit_for(dtype))},
          .flops = 2.0 * rows * width};
}

Launch bind_reference(const Call& call) {
  return [sizes = sizes_of(call.dims()), x = call.tensor("x"), activated = call.workspace(),
          out = call.tensor("out"),
          stream = call.stream()] { launch_reference(sizes, x, activated, out, stream); };
}

size_t output_bytes(const Call& call) { return bytes_of(call.dtype("out"), call.size("R") * call.size("D")); }

Plan plan_tuned(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  const TilePlan plan = plan_tiles(sizes, row.multiprocessors());
  const auto bind = [=](const Call& call) -> Launch {
    return [=, x = call.tensor("x"), out = call.tensor("out"), stream = call.stream()] {
      launch_tuned(sizes, x, out, plan, stream);
    };
  };
  return {bind, {{"tile", concat(plan.rows, " rows x ", plan.columns, " columns a thread")}}};
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  return {dims.as_int("R"), dims.as_int("D"), dtype_named(dims.choice("dtype")),
          dims.choice("gelu") == "tanh"};
}

Family family() {
  return {.name = "geglu",
          .summary = "GELU of one half of each row, times the other half",
          .dims = "R D dtype=bf16|f32|f16 gelu=erf|tanh std=1.0",
          .describe = describe,
          .oracle = evaluate<double>,
          .oracle_fp32 = evaluate<float>,
          .implementations = {{.name = "reference",
                               .summary = "GELU, then the product, as an eager framework runs them",
                               .bind = bind_reference,
                               .workspace_bytes = output_bytes},
                              {.name = "tuned",
                               .summary = "one pass, with 16-byte accesses",
                               .plan = plan_tuned,
                               .kind = "tuned"}}};
}

}  // namespace kb::geglu
