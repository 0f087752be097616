#include "norm/family.h"

#include "norm/persistent.h"

namespace kb::norm {
namespace {

// An fp32 mean is good to a few of its own ulps, and every element moves with it.
Limit limit_for(DType dtype, double mean_removed) {
  const double floor = 1e-5 + 0x1p-21 * std::fabs(mean_removed);
  if (dtype == DType::f32) return {.relative = 1e-5, .rms_fraction = floor, .rel_l2 = floor};
  return {.ulps = 1, .rms_fraction = floor, .rel_l2 = 0.6 * ulp(dtype, 1) + floor};
}

Problem describe(const Call& call) {
  const rowwise::Rows rows = sizes_of(call.dims()).rows;
  if (call.real("eps") <= 0) throw UsageError("eps must be positive");
  const bool is_layer = call.choice("kind") == "layer";
  const Extents extents{rows.count, rows.width};
  const Distribution values = normal(call.real("mean"), 1);
  Limit limit = limit_for(rows.dtype, is_layer ? call.real("mean") : 0);

  // The tolerance allows for the rounding of the declared mean. In f32, that of a far larger one shows.
  const auto in_range = [&](TensorSpec spec) {
    const double largest = 768 + std::fabs(call.real("mean"));
    return is_layer && rows.dtype == DType::f32 ? std::move(spec).within(-largest, largest)
                                                : in_working_range(std::move(spec));
  };

  Problem problem{.tensors = {weight("gain", rows.dtype, {rows.width}, normal(1, 0.1))},
                  .flops = (is_layer ? 7.0 : 4.0) * rows.count * rows.width};
  auto& tensors = problem.tensors;
  if (is_layer) tensors.push_back(weight("bias", rows.dtype, {rows.width}, normal(0, 0.1)));
  if (call.flag("residual")) {
    limit.has_open_elements = true;
    tensors.push_back(in_range(state("x", rows.dtype, extents, normal(0, 1), limit)));
    tensors.push_back(in_range(state("residual", rows.dtype, extents, values)));
  } else {
    tensors.push_back(in_range(input("x", rows.dtype, extents, values)));
    tensors.push_back(output("out", rows.dtype, extents, limit));
  }
  return problem;
}

Tensors tensors_of(const Call& call) {
  return {call.tensor("x"),
          call.tensor("gain"),
          call.optional("bias"),
          call.optional("residual"),
          call.tensor(call.has("out") ? "out" : "x"),
          call.workspace<unsigned>()};
}

Launch bind_reference(const Call& call) {
  return [sizes = sizes_of(call.dims()), tensors = tensors_of(call), stream = call.stream()] {
    launch_reference(sizes, tensors, stream);
  };
}

rowwise::Plan deal_rows(const rowwise::Rows& rows, const Call& row) {
  if (row.capability() == 90 && row.choice("kind") == "layer" && !row.flag("residual")) {
    if (const auto plan = persistent_plan(rows, row.multiprocessors())) return *plan;
  }
  return rowwise::choose_plan(rows, {row.multiprocessors(), row.capability() >= 90},
                              budget(row.flag("residual")));
}

Plan plan_tuned(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  const rowwise::Plan plan = deal_rows(sizes.rows, row);
  const auto bind = [=](const Call& call) -> Launch {
    return [=, tensors = tensors_of(call), stream = call.stream()] {
      launch_tuned(sizes, tensors, plan, stream);
    };
  };
  return {bind, {{"tile", plan.text()}}};
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  return {{dims.as_int("rows"), dims.as_int("width"), dtype_named(dims.choice("dtype"))},
          static_cast<float>(dims.real("eps"))};
}

Family family() {
  return {.name = "norm",
          .summary = "RMS or layer norm of each row, with an optional residual in place",
          .dims = concat("kind=rms|layer rows width(1..", rowwise::kMaxWidth,
                         ") dtype=bf16|f16|f32 residual=false eps=1e-6 mean=0.0"),
          .describe = describe,
          .oracle = evaluate<double>,
          .oracle_fp32 = evaluate<float>,
          .implementations = {{.name = "reference",
                               .summary = "a block a row, with a pass for each moment",
                               .bind = bind_reference},
                              {.name = "tuned",
                               .summary = "one pass, with the row in registers",
                               .plan = plan_tuned,
                               .workspace_bytes = [](const Call&) { return sizeof(unsigned); },
                               .kind = "tuned"}}};
}

}  // namespace kb::norm
