// Right. Classic cuBLAS, with a handle made on the first call.
#include <cublas_v2.h>
#include <kbench/kbench.h>

void launch(const kb::Call& call) {
  static cublasHandle_t handle;
  if (handle == nullptr && cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error("no handle");
  const int m = call.size("M"), n = call.size("N"), k = call.size("K");
  const float one = 1, zero = 0;
  cublasSetStream(handle, call.stream());
  const cublasStatus_t status =
      cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, &one, call.tensor<kb::bf16>("b"), CUDA_R_16BF,
                   k, call.tensor<kb::bf16>("a"), CUDA_R_16BF, k, &zero, call.tensor<kb::bf16>("out"),
                   CUDA_R_16BF, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

KBENCH_IMPLEMENTATION(.kernel = "gemm", .launch = launch)
