// grouped_gemm's baseline: the faster of cuBLAS's grouped GEMM, and a cuBLASLt GEMM for each expert.
#include <map>

#include "common/cublaslt.h"
#include "gemm/library_scales.h"
#include "grouped_gemm/cublas_grouped.h"
#include "grouped_gemm/family.h"
#include "kbench/cuda_check.h"

namespace kb::grouped_gemm {
namespace {

// With block scales, cuBLASLt takes rows in fours. What an expert writes past its own, the next ones replace.
int padded_rows(const Sizes& sizes, int rows) { return sizes.is_block_scaled() ? round_up(rows, 4) : rows; }

// For rows that are padded past the end of the tensors, there are copies of a and out.
struct LibraryWorkspace {
  Sizes sizes;
  Arena arena;
  int64_t spare_rows = sizes.is_block_scaled() ? padded_rows(sizes, sizes.tokens) : 0;
  void* of_library = arena.take<std::byte>(Matmul::kWorkspaceBytes);
  void* a = arena.take<uint8_t>(spare_rows * sizes.k);
  void* out = arena.take<uint16_t>(spare_rows * sizes.n);
};

gemm::Sizes sizes_of_expert(const Sizes& sizes, int rows) { return {rows, sizes.n, sizes.k, sizes.dtype}; }

size_t library_prepared_bytes(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  if (!sizes.is_block_scaled()) return cublas_grouped_prepared_bytes(sizes);
  // No routing takes more than one expert with all the rows, and each of them with a few.
  return gemm::library_scale_bytes(sizes_of_expert(sizes, sizes.rows())) +
         sizes.experts * (gemm::library_scale_bytes(sizes_of_expert(sizes, 4)) + Arena::kAlignment);
}

// By their counts of rows.
using Matmuls = std::map<int, Matmul>;

const Matmul& matmul_for(const Sizes& sizes, int rows, size_t candidate, Matmuls& known) {
  const MatmulShape shape{
      .m = rows, .n = sizes.n, .k = sizes.k, .in = sizes.dtype, .is_block_scaled = sizes.is_block_scaled()};
  Matmul& matmul = known.try_emplace(rows, shape).first->second;
  matmul.choose(std::min(candidate, matmul.candidates() - 1));
  return matmul;
}

Launch bind_each_expert(const Call& call, size_t candidate, Matmuls& matmuls) {
  const Sizes sizes = sizes_of(call.dims());
  const Tensors tensors = tensors_of(call);
  const std::vector<int> offsets = fetch_offsets(call);
  const LibraryWorkspace workspace{sizes, Arena(call.workspace())};
  Arena prepared(call.prepared());
  std::vector<Launch> launches;
  const auto add_copy = [&](void* target, const void* source, size_t bytes) {
    launches.emplace_back([=, stream = call.stream()] {
      check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToDevice, stream),
            "copying an expert's rows");
    });
  };
  for (int64_t expert = 0; expert < sizes.experts; ++expert) {
    const int64_t first = offsets[expert];
    const int rows = offsets[expert + 1] - offsets[expert];
    if (rows == 0) continue;
    const void* a = static_cast<const std::byte*>(tensors.a) + bytes_of(sizes.dtype, first * sizes.k);
    void* out = static_cast<uint16_t*>(tensors.out) + first * sizes.n;
    const bool overhangs = first + padded_rows(sizes, rows) > sizes.rows();
    MatmulOperands operands{
        .a = overhangs ? workspace.a : a,
        .b = static_cast<const std::byte*>(tensors.b) + bytes_of(sizes.dtype, expert * sizes.n * sizes.k),
        .out = overhangs ? workspace.out : out,
        .workspace = workspace.of_library,
        .stream = call.stream()};
    if (sizes.is_block_scaled()) {
      gemm::lay_out_library_scales(
          call, sizes_of_expert(sizes, rows), tensors.a_scales + first * sizes.scales_along_k(),
          tensors.b_scales + expert * sizes.scales_along_n() * sizes.scales_along_k(), prepared, operands);
    }
    if (overhangs) add_copy(workspace.a, a, bytes_of(sizes.dtype, int64_t{rows} * sizes.k));
    launches.push_back(matmul_for(sizes, padded_rows(sizes, rows), candidate, matmuls).bind(operands));
    if (overhangs) add_copy(out, workspace.out, bytes_of(DType::bf16, int64_t{rows} * sizes.n));
  }
  return [launches] {
    for (const Launch& launch : launches) launch();
  };
}

Plan plan_library(const Call& row) {
  constexpr int kGrouped = -1;
  const Sizes sizes = sizes_of(row.dims());
  std::vector<int> choices{0, 1, 2, 3};  // of cuBLASLt's candidates
  if (!sizes.is_block_scaled() && has_cublas_grouped()) choices.push_back(kGrouped);
  const auto bind_for = [sizes, matmuls = std::make_shared<Matmuls>()](int choice) -> Bind {
    return [=](const Call& call) {
      if (choice != kGrouped) return bind_each_expert(call, choice, *matmuls);
      return bind_cublas_grouped(sizes, tensors_of(call), fetch_offsets(call), call.prepared(),
                                 call.workspace(), call.stream());
    };
  };
  const int choice = row.fastest(choices, bind_for);
  return {
      bind_for(choice),
      {{"algorithm", choice == kGrouped ? "cublasGemmGroupedBatchedEx"
                                        : concat("cuBLASLt's candidate ", choice + 1, " for each expert")},
       {"counts", "given on the host"}}};
}

}  // namespace

Implementation library_implementation() {
  return {.name = "cublas",
          .summary = "cuBLAS's grouped GEMM or a cuBLASLt GEMM an expert, given the counts on the host",
          .plan = plan_library,
          .supports =
              [](const Call& call) {
                const Sizes sizes = sizes_of(call.dims());
                return sizes.is_block_scaled()
                           ? gemm::why_library_refuses_scales(call, sizes_of_expert(sizes, 4))
                           : Reason{};
              },
          .workspace_bytes =
              [](const Call& call) {
                return LibraryWorkspace{sizes_of(call.dims()), Arena(nullptr)}.arena.used();
              },
          .prepared_bytes = library_prepared_bytes,
          .kind = "library"};
}

}  // namespace kb::grouped_gemm
