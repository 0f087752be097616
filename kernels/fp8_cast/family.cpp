#include "fp8_cast/family.h"

namespace kb::fp8_cast {
namespace {

Problem describe(const Call& call) {
  const std::string& kind = call.choice("kind");
  const Sizes sizes = sizes_of(call.dims());
  if (!std::isnormal(sizes.min_amax / kLargestQ) || sizes.min_amax < 0)
    throw UsageError("amax_floor must be positive, and leave a scale that is a normal fp32 number");
  const Extents values{sizes.tokens, sizes.width};
  const Extents groups{sizes.tokens, sizes.groups()};
  const auto varied = [&](const char* name, DType dtype, double stddev) {
    const Values seeded = call.flag("zeros") ? with_zero_groups(name, normal(0, stddev)) : normal(0, stddev);
    return in_working_range(input(name, dtype, values, seeded));
  };
  Problem problem{.tensors = {}, .flops = 1.0 * sizes.tokens * sizes.width};
  if (kind == "back") {
    problem.tensors = {varied("q", DType::e4m3, 150),
                       in_working_range(input("scales", DType::f32, groups, uniform(0.004, 0.01))),
                       output("out", DType::bf16, values)};
    return problem;
  }
  // Exact, but for the rounding ties that the oracle leaves open and one unit in the scale.
  constexpr Limit kExactOffTies{.has_open_elements = true};
  problem.tensors = {varied("x", DType::bf16, 1), output("q", DType::e4m3, values, kExactOffTies),
                     output("scales", DType::f32, groups, {.ulps = 1, .rel_l2 = ulp(DType::f32, 1)})};
  if (kind == "roundtrip") {
    problem.tensors.push_back(output("out", DType::bf16, values, kExactOffTies));
    problem.flops *= 2;
    for (const std::string part : {"quant", "back"})
      problem.parts.push_back({part, call.dims().with("kind", part)});
  }
  return problem;
}

Launch bind_reference(const Call& call) {
  return [sizes = sizes_of(call.dims()), tensors = tensors_of(call), amax = call.workspace<float>(),
          stream = call.stream()] {
    if (tensors.x != nullptr) launch_reference_quant(sizes, tensors, amax, stream);
    if (tensors.out != nullptr) launch_reference_back(sizes, tensors, stream);
  };
}

size_t amax_bytes(const Call& call) { return sizeof(float) * call.size("T") * call.extent("scales", 1); }

Launch bind_tuned(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  return [sizes, quant = plan_tiles(sizes, true), back = plan_tiles(sizes, false), tensors = tensors_of(call),
          stream = call.stream()] {
    if (tensors.x != nullptr) launch_tuned_quant(sizes, tensors, quant, stream);
    if (tensors.out != nullptr) launch_tuned_back(sizes, tensors, back, stream);
  };
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  return {dims.as_int("T"), dims.as_int("H"), static_cast<float>(dims.real("amax_floor"))};
}

Tensors tensors_of(const Call& call) {
  return {call.optional<bf16>("x"), call.tensor<e4m3>("q"), call.tensor<float>("scales"),
          call.optional<bf16>("out")};
}

Family family() {
  return {.name = "fp8_cast",
          .summary = "per-token FP8 with a scale for each 128 channels, and back",
          .dims = "kind=quant|back|roundtrip T H zeros=false amax_floor=1e-4",
          .describe = describe,
          .oracle = evaluate<double>,
          .oracle_fp32 = evaluate<float>,
          .implementations = {{.name = "reference",
                               .summary = "amax, then scaling, an element a thread",
                               .bind = bind_reference,
                               .workspace_bytes = amax_bytes},
                              {.name = "tuned",
                               .summary = "one pass, with each group's amax found by shuffles",
                               .bind = bind_tuned,
                               .kind = "tuned"}}};
}

}  // namespace kb::fp8_cast
