#include "softmax/family.h"

namespace kb::softmax {
namespace {

// Wide rows are subnormal in f16, so 16-bit results have no tolerance on the whole.
Limit limit_for(DType dtype) {
  if (dtype == DType::f32) return {.relative = 2e-5, .rms_fraction = 1e-5, .rel_l2 = 1e-5};
  return {.ulps = 1, .rms_fraction = 1e-5};
}

// Of a causal problem: whole triangles, and the start of one more.
double places_seen(const rowwise::Rows& rows) {
  const auto triangle = [](double side) { return side * (side + 1) / 2; };
  const int whole = rows.count / rows.width;
  return whole * triangle(rows.width) + triangle(rows.count % rows.width);
}

Problem describe(const Call& call) {
  const auto [rows, log, causal] = sizes_of(call.dims());
  if (call.real("std") <= 0) throw UsageError("std must be positive");
  const Extents extents{rows.count, rows.width};
  const Values values = call.flag("masked") ? Values(fill_with_masked_places) : normal(0, call.real("std"));
  const double seen = causal ? places_seen(rows) : 1.0 * rows.count * rows.width;
  return {.tensors = {in_working_range(input("x", rows.dtype, extents, values))
                          .touching(seen * static_cast<double>(size_of(rows.dtype))),
                      output("out", rows.dtype, extents, limit_for(rows.dtype))},
          .flops = 4 * seen};
}

Launch bind_reference(const Call& call) {
  return [sizes = sizes_of(call.dims()), x = call.tensor("x"), out = call.tensor("out"),
          stream = call.stream()] { launch_reference(sizes, x, out, stream); };
}

Plan plan_tuned(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  const rowwise::Plan plan =
      rowwise::choose_plan(sizes.rows, {row.multiprocessors(), row.capability() >= 90}, kBudget);
  const auto bind = [=](const Call& call) -> Launch {
    return [=, x = call.tensor("x"), out = call.tensor("out"), stream = call.stream()] {
      launch_tuned(sizes, x, out, plan, stream);
    };
  };
  return {bind, {{"tile", plan.text()}}};
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  return {{dims.as_int("rows"), dims.as_int("width"), dtype_named(dims.choice("dtype"))},
          dims.choice("kind") == "log",
          dims.flag("causal")};
}

Family family() {
  return {.name = "softmax",
          .summary = "softmax or log-softmax of each row",
          .dims = concat("kind=softmax|log rows width(1..", rowwise::kMaxWidth,
                         ") dtype=bf16|f16|f32 causal=false std=1.0 masked=false"),
          .describe = describe,
          .oracle = evaluate<double>,
          .oracle_fp32 = evaluate<float>,
          .implementations = {
              {.name = "reference", .summary = "a block a row, in three passes", .bind = bind_reference},
              {.name = "tuned",
               .summary = "one pass, with the row in registers",
               .plan = plan_tuned,
               .kind = "tuned"}}};
}

}  // namespace kb::softmax
