#include "cuda/matmul.h"
#include "gemm/gemm.h"

namespace kbench::gemm {
namespace {

Problem describe(const Dims& dims, std::string_view /*precision*/) {
  const Sizes sizes = sizes_of(dims);
  const auto [m, n, k, dtype] = sizes;
  // Tensor cores keep FP8 sums to about 14 bits between promotions.
  const Tolerance tolerance{.ulps = 1,
                            .rms_fraction = dtype == DType::e4m3 ? 1e-2 : 1e-3,
                            .rel_l2 = 0.6 * ulp(sizes.out_dtype(), 1)};
  // The result has unit variance, but for e4m3, whose range is too narrow to scale b down.
  const double b_spread = dtype == DType::e4m3 ? 1 : 1 / std::sqrt(k);
  Problem problem{.tensors = {input("a", dtype, {m, k}), input("b", dtype, {n, k}, normal(b_spread))},
                  .flops = 2.0 * m * n * k,
                  .matrix_dtype = dtype};
  if (dims.flag("bias")) {
    problem.tensors.push_back(input("bias", sizes.out_dtype(), {n}, normal(0.5 * b_spread * std::sqrt(k))));
  }
  problem.tensors.push_back(output("out", sizes.out_dtype(), {m, n}, tolerance));
  return problem;
}

Launch bind(const Matmul& matmul, const Call& call) {
  return matmul.bind({.a = call.tensor("a"),
                      .b = call.tensor("b"),
                      .out = call.tensor("out"),
                      .bias = call.tensor("bias"),
                      .workspace = call.workspace,
                      .stream = call.stream});
}

Plan plan_library(const Tuning& tuning) {
  const Sizes sizes = sizes_of(tuning.dims);
  Matmul matmul({sizes.m, sizes.n, sizes.k, sizes.dtype, sizes.out_dtype(),
                 tuning.dims.flag("bias") ? Epilogue::bias : Epilogue::none});
  matmul.tune(tuning, [&](const Call& call) { return bind(matmul, call); });
  return {[matmul](const Call& call) { return bind(matmul, call); },
          {{"algorithm", matmul.algorithm()}, {"fast_accumulation", false}}};
}

}  // namespace

Sizes sizes_of(const Dims& dims) {
  return {dims.as_int("M"), dims.as_int("N"), dims.as_int("K"), parse_enum<DType>(dims.choice("dtype"))};
}

Family family() {
  return {
      .name = "gemm",
      .summary = "a matrix product with an optional bias",
      .dims = {size_dim("M"), size_dim("N"), size_dim("K"), choice_dim("dtype", {"bf16", "f16", "e4m3"}),
               flag_dim("bias", false)},
      .describe = describe,
      .oracle = evaluate<double>,
      .oracle_fp32 = evaluate<float>,
      .implementations = {tuned_implementation(),
                          {.name = "cublaslt",
                           .summary = "the fastest of cuBLASLt's candidates",
                           .plan = plan_library,
                           .memory = [](const Dims&,
                                        const DeviceInfo&) { return MemoryNeeds{Matmul::kWorkspaceBytes}; }}},
      .default_baseline = "cublaslt"};
}

}  // namespace kbench::gemm
