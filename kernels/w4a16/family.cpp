#include "w4a16/family.h"

#include "common/cublaslt.h"
#include "w4a16/tuned.h"

namespace kb::w4a16 {
namespace {

// So that an int can count the records.
constexpr int64_t kMaxTunedWeights = int64_t{1} << 33;

Problem describe(const Call& call) {
  const auto [m, n, k, group, dtype] = sizes_of(call.dims());
  if (group != 32 && group != 64 && group != 128) throw UsageError("group must be 32, 64 or 128");
  if (k % group != 0) throw UsageError("K must be a multiple of group, which is ", group);
  // The result has about unit variance.
  constexpr double kSpreadOfLevels = 6.5;
  const double scale = 1 / (kSpreadOfLevels * std::sqrt(k));
  return {.tensors = {input("a", dtype, {m, k}), weight("b", DType::u4, {n, k}, integers(0, 16)),
                      weight("scales", dtype, {n, k / group}, uniform(0.5 * scale, 1.5 * scale)),
                      weight("zeros", DType::u8, {n, k / group}, integers(0, 16)),
                      output("out", dtype, {m, n}, limit_for_rounded_operands(dtype, 1.0 * m * n))},
          .flops = 2.0 * m * n * k,
          .unit = tensor_cores(dtype)};
}

Weights weights_of(const Call& call) {
  return {static_cast<const uint8_t*>(call.tensor("b")), call.tensor("scales"),
          call.tensor<uint8_t>("zeros")};
}

Launch bind_library(const Matmul& matmul, const Call& call) {
  launch_dequantise(sizes_of(call.dims()), weights_of(call), call.prepared(), call.stream());
  return matmul.bind({.a = call.tensor("a"),
                      .b = call.prepared(),
                      .out = call.tensor("out"),
                      .workspace = call.workspace(),
                      .stream = call.stream()});
}

Plan plan_library(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  Matmul matmul({.m = sizes.m, .n = sizes.n, .k = sizes.k, .in = sizes.dtype, .out = sizes.dtype});
  matmul.tune(row, [&](const Call& call) { return bind_library(matmul, call); });
  return {[matmul](const Call& call) { return bind_library(matmul, call); },
          {{"algorithm", matmul.algorithm()}, {"weights", "dequantised untimed"}}};
}

size_t dequantised_bytes(const Call& call) {
  return bytes_of(sizes_of(call.dims()).dtype, call.size("N") * call.size("K"));
}

Plan plan_tuned(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  const TilePlan plan = choose_plan(sizes, row.multiprocessors(), row.capability());
  const auto bind = [=](const Call& call) {
    launch_repack(sizes, weights_of(call), call.prepared(), call.stream());
    return bind_tuned(sizes, call.tensor("a"), call.prepared(), call.tensor("out"), plan, call.capability(),
                      call.stream());
  };
  return {bind,
          {{"tile", concat(plan.block_tokens(), 'x', plan.block_outputs(), ", K in ", plan.teams)},
           {"weights", "repacked untimed"}}};
}

size_t repacked_bytes(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  return count_records(sizes) * record_bytes(sizes);
}

Reason tuned_refusal(const Call& call) {
  return call.size("N") * call.size("K") > kMaxTunedWeights
             ? concat("takes up to ", kMaxTunedWeights, " weights")
             : "";
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  return {dims.as_int("M"), dims.as_int("N"), dims.as_int("K"), dims.as_int("group"),
          dtype_named(dims.choice("dtype"))};
}

Family family() {
  return {.name = "w4a16",
          .summary = "a GEMM of 16-bit activations and 4-bit weights",
          .dims = "M N K group=128 dtype=bf16|f16",
          .describe = describe,
          .oracle = evaluate<double>,
          .oracle_fp32 = evaluate<float>,
          .implementations = {{.name = "cublaslt",
                               .summary = "cuBLASLt on weights that were dequantised before",
                               .plan = plan_library,
                               .workspace_bytes = [](const Call&) { return Matmul::kWorkspaceBytes; },
                               .prepared_bytes = dequantised_bytes,
                               .kind = "library"},
                              {.name = "tuned",
                               .summary = "repacked weights, dequantised in registers",
                               .plan = plan_tuned,
                               .supports = tuned_refusal,
                               .prepared_bytes = repacked_bytes,
                               .kind = "tuned"}}};
}

}  // namespace kb::w4a16
