#include "grouped_gemm/cublas_grouped.h"

#include <cublas_v2.h>
#include <dlfcn.h>

#include "common/cublaslt.h"
#include "common/handle.h"
#include "kbench/cuda_check.h"

namespace kb::grouped_gemm {
namespace {

// Loaded on first use. In a Python process this finds the copy that PyTorch has loaded.
void* find_in_cublas(const char* name) {
  static void* const library = dlopen(concat("libcublas.so.", CUBLAS_VER_MAJOR).c_str(), RTLD_NOW);
  return library == nullptr ? nullptr : dlsym(library, name);
}

#define KB_CUBLAS(name) reinterpret_cast<decltype(&(name))>(find_in_cublas(#name))

void require_success(cublasStatus_t status, const char* doing) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw DeviceFault("cuBLAS: ", KB_CUBLAS(cublasGetStatusString)(status), " (", doing, ")");
}

cublasHandle_t cublas_handle() {
  return handle_of_current_gpu<cublasHandle_t>(
      [](cublasHandle_t* made) { require_success(KB_CUBLAS(cublasCreate_v2)(made), "starting up"); });
}

}  // namespace

bool has_cublas_grouped() { return KB_CUBLAS(cublasGemmGroupedBatchedEx) != nullptr; }

// cuBLAS is column-major, so our b is its A. Each expert that has rows is a group of one GEMM.
Launch bind_cublas_grouped(const Sizes& sizes, const Tensors& tensors, const std::vector<int>& offsets,
                           void* prepared, void* workspace, Stream stream) {
  const size_t experts = sizes.experts;
  std::vector<const void*> addresses(3 * experts);
  std::vector<int> rows;
  for (size_t expert = 0; expert < experts; ++expert) {
    const int64_t first = offsets[expert];
    if (offsets[expert + 1] == first) continue;
    addresses[rows.size()] = static_cast<const uint16_t*>(tensors.b) + expert * sizes.n * sizes.k;
    addresses[experts + rows.size()] = static_cast<const uint16_t*>(tensors.a) + first * sizes.k;
    addresses[2 * experts + rows.size()] = static_cast<const uint16_t*>(tensors.out) + first * sizes.n;
    rows.push_back(offsets[expert + 1] - offsets[expert]);
  }
  check(cudaMemcpyAsync(prepared, static_cast<const void*>(addresses.data()),
                        cublas_grouped_prepared_bytes(sizes), cudaMemcpyHostToDevice, stream),
        "copying the experts' addresses");
  const auto each = [&](auto value) { return std::vector(rows.size(), value); };
  return [=, on_device = static_cast<void* const*>(prepared), handle = cublas_handle(),
          set_stream = KB_CUBLAS(cublasSetStream_v2), set_workspace = KB_CUBLAS(cublasSetWorkspace_v2),
          multiply = KB_CUBLAS(cublasGemmGroupedBatchedEx), transposed = each(CUBLAS_OP_T),
          plain = each(CUBLAS_OP_N), n = each(sizes.n), k = each(sizes.k), alpha = each(1.0F),
          beta = each(0.0F), group_sizes = each(1)] {
    require_success(set_stream(handle, stream), "setting its stream");
    require_success(set_workspace(handle, workspace, Matmul::kWorkspaceBytes), "setting its workspace");
    require_success(multiply(handle, transposed.data(), plain.data(), n.data(), rows.data(), k.data(),
                             alpha.data(), on_device, CUDA_R_16BF, k.data(), on_device + experts, CUDA_R_16BF,
                             k.data(), beta.data(), on_device + 2 * experts, CUDA_R_16BF, n.data(),
                             static_cast<int>(rows.size()), group_sizes.data(), CUBLAS_COMPUTE_32F),
                    "multiplying");
  };
}

#undef KB_CUBLAS

}  // namespace kb::grouped_gemm
