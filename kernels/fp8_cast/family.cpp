#include "fp8_cast/fp8_cast.h"

namespace kbench::fp8_cast {
namespace {

Problem describe(const Dims& dims, std::string_view /*precision*/) {
  const std::string& kind = dims.choice("kind");
  const Sizes sizes = sizes_of(dims);
  const Extents values{sizes.tokens, sizes.width};
  const Extents groups{sizes.tokens, sizes.groups()};
  const auto with_zeros = [&](Distribution distribution) {
    if (dims.flag("zeros")) distribution.zero_run = kGroup;
    return distribution;
  };
  Problem problem{.tensors = {}, .flops = 1.0 * sizes.tokens * sizes.width};
  if (kind == "back") {
    problem.tensors = {input("q", DType::e4m3, values, with_zeros(normal(150))),
                       input("scales", DType::f32, groups, uniform(0.004, 0.01)),
                       output("out", DType::bf16, values)};
    return problem;
  }
  // Exact, but for the rounding ties that the oracle leaves open and one unit in the scale.
  constexpr Tolerance kExactOffTies{.has_open_elements = true};
  problem.tensors = {input("x", DType::bf16, values, with_zeros(normal(1))),
                     output("q", DType::e4m3, values, kExactOffTies),
                     output("scales", DType::f32, groups, {.ulps = 1, .rel_l2 = ulp(DType::f32, 1)})};
  if (kind == "roundtrip") {
    problem.tensors.push_back(output("out", DType::bf16, values, kExactOffTies));
    problem.flops *= 2;
    for (const std::string part : {"quant", "back"}) problem.parts.push_back({part, dims.with("kind", part)});
  }
  return problem;
}

Launch prepare_reference(const Call& call) {
  return [sizes = sizes_of(call.dims), tensors = tensors_of(call), amax = static_cast<float*>(call.workspace),
          stream = call.stream] {
    if (tensors.x != nullptr) launch_reference_quant(sizes, tensors, amax, stream);
    if (tensors.out != nullptr) launch_reference_back(sizes, tensors, stream);
  };
}

MemoryNeeds reference_memory(const Dims& dims, const DeviceInfo& /*device*/) {
  const Sizes sizes = sizes_of(dims);
  return {.workspace = sizeof(float) * sizes.tokens * sizes.groups()};
}

Launch prepare_tuned(const Call& call) {
  const Sizes sizes = sizes_of(call.dims);
  return [sizes, quant = plan_tiles(sizes, true), back = plan_tiles(sizes, false), tensors = tensors_of(call),
          stream = call.stream] {
    if (tensors.x != nullptr) launch_tuned_quant(sizes, tensors, quant, stream);
    if (tensors.out != nullptr) launch_tuned_back(sizes, tensors, back, stream);
  };
}

}  // namespace

Sizes sizes_of(const Dims& dims) { return {dims.as_int("T"), dims.as_int("H")}; }

Tensors tensors_of(const Call& call) {
  return {call.tensor<__nv_bfloat16>("x"), call.tensor<__nv_fp8_e4m3>("q"), call.tensor<float>("scales"),
          call.tensor<__nv_bfloat16>("out")};
}

Family family() {
  return {.name = "fp8_cast",
          .summary = "per-token FP8 with a scale for each 128 channels, and back",
          .dims = {choice_dim("kind", {"quant", "back", "roundtrip"}), size_dim("T"), size_dim("H"),
                   flag_dim("zeros", false)},
          .describe = describe,
          .oracle = evaluate<double>,
          .oracle_fp32 = evaluate<float>,
          .implementations = {
              {"tuned", "one pass, with each group's amax found by shuffles", fixed_plan(prepare_tuned)},
              {.name = "reference",
               .summary = "amax, then scaling, an element a thread",
               .plan = fixed_plan(prepare_reference),
               .memory = reference_memory}}};
}

}  // namespace kbench::fp8_cast
