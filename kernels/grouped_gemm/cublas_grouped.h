// cublasGemmGroupedBatchedEx, which takes bf16 and the counts of rows on the host.
#pragma once

#include <vector>

#include "grouped_gemm/grouped_gemm.h"

namespace kb::grouped_gemm {

bool has_cublas_grouped();

// Of its arrays of addresses.
inline size_t cublas_grouped_prepared_bytes(const Sizes& sizes) { return 3 * sizeof(void*) * sizes.experts; }

// `workspace` has Matmul::kWorkspaceBytes.
Launch bind_cublas_grouped(const Sizes& sizes, const Tensors& tensors, const std::vector<int>& offsets,
                           void* prepared, void* workspace, Stream stream);

}  // namespace kb::grouped_gemm
