#include "fp8_mlp/family.h"

namespace kb::fp8_mlp {
namespace {

// Dequantised, x is N(0,1) and a weight N(0,1/fan_in): GELU works in its curved range, and biases matter.
constexpr double kXScale = 0.05;
constexpr double kUpScale = 0.04;
constexpr double kDownScale = 0.03;

// Under this, one hidden unit that rounds the other way at a tie can move an output past the tolerance.
constexpr int kNarrowHidden = 512;

// Scales are calibrated ahead, so `bind` may read them.
TensorSpec scale(std::string name, double nominal) {
  return weight(std::move(name), DType::f32, {1}, uniform(0.98 * nominal, 1.02 * nominal));
}

TensorSpec operand(std::string name, DType dtype, Extents extents, double stddev) {
  return in_working_range(input(std::move(name), dtype, std::move(extents), normal(0, stddev)));
}

Problem describe(const Call& call) {
  const Dims& dims = call.dims();
  const auto [m, k, h, n] = sizes_of(dims);
  if (dims.real("s_hidden") <= 0) throw UsageError("s_hidden must be positive");
  return {
      .tensors = {operand("x", DType::e4m3, {m, k}, 1 / kXScale),
                  operand("w_up", DType::e4m3, {h, k}, 1 / kUpScale), operand("b_up", DType::bf16, {h}, 0.5),
                  operand("w_down", DType::e4m3, {n, h}, 1 / kDownScale),
                  operand("b_down", DType::bf16, {n}, 0.5), scale("s_x", kXScale),
                  scale("s_up", kUpScale / std::sqrt(k)), scale("s_hidden", dims.real("s_hidden")),
                  scale("s_down", kDownScale / std::sqrt(h)),
                  output("out", DType::bf16, {m, n},
                         {.rms_fraction = 0.1, .rel_l2 = 2e-2, .has_open_elements = h < kNarrowHidden})},
      .flops = 2.0 * m * h * (1.0 * k + n),
      .unit = tensor_cores(DType::e4m3)};
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  return {dims.as_int("M"), dims.as_int("K"), dims.as_int("H"), dims.as_int("N")};
}

Tensors tensors_of(const Call& call) {
  return {call.tensor("x"),
          call.tensor("w_up"),
          call.tensor<bf16>("b_up"),
          call.tensor("w_down"),
          call.tensor<bf16>("b_down"),
          call.tensor<float>("s_x"),
          call.tensor<float>("s_up"),
          call.tensor<float>("s_hidden"),
          call.tensor<float>("s_down"),
          call.tensor<bf16>("out")};
}

std::string why_misaligned(const Sizes& sizes) {
  for (const auto& [name, size] : {std::pair{'K', sizes.k}, {'H', sizes.h}, {'N', sizes.n}}) {
    if (size % 16 != 0) return concat(name, '=', size, " is not a multiple of 16");
  }
  return {};
}

Family family() {
  return {.name = "fp8_mlp",
          .summary = "FP8 GELU MLP at small batch",
          .dims = "M K H N s_hidden=0.02",
          .describe = describe,
          .oracle = evaluate<double>,
          .oracle_fp32 = evaluate<float>,
          .implementations = {
              library_implementation("cublaslt", "two cuBLASLt calls, with everything in epilogues",
                                     Fusion::everything),
              tuned_implementation(),
              library_implementation("staged_v1", "cuBLASLt; bias, GELU and quantise; cuBLASLt; bias",
                                     Fusion::nothing),
              library_implementation("fused_bias_v2", "staged_v1 with the last bias in an epilogue",
                                     Fusion::last_bias)}};
}

}  // namespace kb::fp8_mlp
