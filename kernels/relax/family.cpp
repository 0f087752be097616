#include "relax/family.h"

namespace kb::relax {
namespace {

// The fixed point forgives early mistakes and skipped steps, so a run this short is checked as well.
constexpr int64_t kFewSteps = 3;

Limit limit_for(std::string_view precision, int steps) {
  const double rel_l2 = precision != "bf16" && precision != "tf32" ? 1e-5 : steps <= kFewSteps ? 1e-3 : 3e-3;
  return {.rms_fraction = 10 * rel_l2, .rel_l2 = rel_l2};
}

Problem describe(const Call& call) {
  const Dims& dims = call.dims();
  const Sizes sizes = sizes_of(dims);
  const int64_t c = sizes.width;
  if (c != 32LL * sizes.heads && c != 64LL * sizes.heads) {
    throw UsageError("C=", c, " over heads=", sizes.heads, " must give a head size of 32 or 64");
  }
  if (sizes.tokens() > kMaxSize) throw UsageError("B * T must be at most ", kMaxSize);
  const Extents tokens{sizes.batch, sizes.length, c};
  const auto vector = [](const char* name, int64_t count, double mean = 0) {
    return weight(name, DType::f32, {count}, normal(mean, 0.02));
  };
  // 0.02 at a width of 512, and scaled so that the branches weigh the same at any other.
  const auto matrix = [&](const char* name, int64_t rows, int64_t columns) {
    return weight(name, DType::f32, {rows, columns}, normal(0, 0.02 * std::sqrt(512.0 / sizes.width)));
  };
  const double flops_per_token = 2.0 * sizes.width * ((4.0 + 2 * kMlpRatio) * sizes.width + sizes.length + 1);
  Problem problem{
      .tensors = {in_working_range(input("x_in", DType::f32, tokens)), vector("g1", c, 1), vector("b1", c),
                  vector("g2", c, 1), vector("b2", c), matrix("w_qkv", 3 * c, c), matrix("w_o", c, c),
                  matrix("w_up", kMlpRatio * c, c), vector("b_up", kMlpRatio * c),
                  matrix("w_down", c, kMlpRatio * c), vector("b_down", c),
                  output("z", DType::f32, tokens, limit_for(call.precision(), sizes.steps))},
      .flops = flops_per_token * static_cast<double>(sizes.tokens()) * sizes.steps,
      .unit = tensor_cores(DType::bf16),
      .steps = sizes.steps};
  if (sizes.steps > kFewSteps)
    problem.extra_checks.push_back({concat(kFewSteps, "-step"), dims.with("steps", kFewSteps)});
  return problem;
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  return {dims.as_int("B"),     dims.as_int("T"), dims.as_int("C"), dims.as_int("heads"),
          dims.as_int("steps"), dims.real("eps"), dims.real("c")};
}

Tensors tensors_of(const Call& call) {
  const auto tensor = [&](const char* name) { return call.tensor<float>(name); };
  return {tensor("x_in"), tensor("g1"),   tensor("b1"),   tensor("g2"),     tensor("b2"),     tensor("w_qkv"),
          tensor("w_o"),  tensor("w_up"), tensor("b_up"), tensor("w_down"), tensor("b_down"), tensor("z")};
}

Sizes with_few_steps(Sizes sizes) {
  sizes.steps = std::min<int>(sizes.steps, kFewSteps);
  return sizes;
}

Family family() {
  return {.name = "relax",
          .summary = "an equilibrium transformer block, run to its fixed point",
          .dims = "B T C(32..65536) heads steps=150(1..100000) eps=0.1 c=1.0",
          .describe = describe,
          .oracle = evaluate<double>,
          .oracle_fp32 = evaluate<float>,
          .inspect = measure_residual,
          .implementations = {reference_implementation(DType::f32), reference_implementation(DType::bf16),
                              tuned_implementation(DType::f32), tuned_implementation(DType::bf16)}};
}

}  // namespace kb::relax
