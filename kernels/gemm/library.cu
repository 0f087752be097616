// gemm's baseline: the fastest of cuBLASLt's candidates.
#include "gemm/family.h"
#include "gemm/library_scales.h"
#include "kbench/for_each.cuh"

namespace kb::gemm {
namespace {

// Block scales as MatmulShape asks for them.
struct LibraryScales {
  LibraryScales(const Sizes& sizes, Arena& arena)
      : rows(round_up(int64_t{sizes.m}, 4)),
        along_k(round_up(int64_t{sizes.scales_along_k()}, 4)),
        of_a(arena.take<float>(along_k * rows)),
        of_b(arena.take<float>(along_k * ceil_div(sizes.n, kScaleBlock))) {}

  int64_t rows;
  int64_t along_k;
  float* of_a;
  float* of_b;
};

size_t prepared_bytes(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  return sizes.is_block_scaled ? library_scale_bytes(sizes) : 0;
}

Launch bind_library(const Matmul& matmul, const Call& call) {
  const Tensors tensors = tensors_of(call);
  MatmulOperands operands{.a = tensors.a,
                          .b = tensors.b,
                          .out = tensors.out,
                          .bias = tensors.bias,
                          .workspace = call.workspace(),
                          .stream = call.stream()};
  if (tensors.a_scales != nullptr) {
    Arena prepared(call.prepared());
    lay_out_library_scales(call, sizes_of(call.dims()), tensors.a_scales, tensors.b_scales, prepared,
                           operands);
  }
  return matmul.bind(operands);
}

Plan plan_library(const Call& row) {
  const Sizes sizes = sizes_of(row.dims());
  Matmul matmul({.m = sizes.m,
                 .n = sizes.n,
                 .k = sizes.k,
                 .in = sizes.dtype,
                 .out = sizes.out_dtype(),
                 .epilogue = row.flag("bias") ? Epilogue::bias : Epilogue::none,
                 .tf32 = sizes.tf32,
                 .a_is_k_by_m = sizes.a_is_k_by_m(),
                 .b_is_k_by_n = sizes.b_is_k_by_n(),
                 .batch = sizes.batch,
                 .is_block_scaled = sizes.is_block_scaled});
  matmul.tune(row, [&](const Call& call) { return bind_library(matmul, call); });
  return {[matmul](const Call& call) { return bind_library(matmul, call); },
          {{"algorithm", matmul.algorithm()}, {"fast_accumulation", false}}};
}

Reason library_refusal(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  return sizes.is_block_scaled ? why_library_refuses_scales(call, sizes) : Reason{};
}

}  // namespace

Reason why_library_refuses_scales(const Call& call, const Sizes& sizes) {
  if (call.capability() != 90) return "cuBLASLt has these block scales only on Hopper";
  if (sizes.m % 4 != 0 || sizes.n % 16 != 0 || sizes.k % 16 != 0)
    return "cuBLASLt's block scales need M to be a multiple of 4, and N and K of 16";
  return cublaslt_has_block_scales() ? nullptr : "block scales need cuBLASLt 12.9 or later";
}

size_t library_scale_bytes(const Sizes& sizes) {
  Arena arena(nullptr);
  LibraryScales{sizes, arena};
  return arena.used();
}

void lay_out_library_scales(const Call& call, const Sizes& sizes, const float* a_scales,
                            const float* b_scales, Arena& memory, MatmulOperands& operands) {
  const LibraryScales scales(sizes, memory);
  const int64_t given = sizes.scales_along_k();
  for_each(call, scales.along_k * scales.rows, [=] KB_LAMBDA(int64_t i) {
    const int64_t row = i % scales.rows;
    const int64_t block = i / scales.rows;
    scales.of_a[i] = row < sizes.m && block < given ? a_scales[row * given + block] : 0;
  });
  for_each(call, scales.along_k * ceil_div(sizes.n, kScaleBlock), [=] KB_LAMBDA(int64_t i) {
    const int64_t block = i % scales.along_k;
    scales.of_b[i] = block < given ? b_scales[i / scales.along_k * given + block] : 0;
  });
  operands.a_scale = scales.of_a;
  operands.b_scale = scales.of_b;
}

Implementation library_implementation() {
  return {.name = "cublaslt",
          .summary = "the fastest of cuBLASLt's candidates",
          .plan = plan_library,
          .supports = library_refusal,
          .workspace_bytes = [](const Call&) { return Matmul::kWorkspaceBytes; },
          .prepared_bytes = prepared_bytes,
          .kind = "library"};
}

}  // namespace kb::gemm
