#include "gemm/bind_kind.cuh"

namespace kb::gemm {

Launch bind_narrow(const Multiplication& multiplication) {
  const DType dtype = multiplication.a.high.dtype;
  if (dtype == DType::e4m3) return bind_kind<Kind<e4m3, bf16>>(multiplication);
  if (dtype == DType::f16) return bind_kind<Kind<f16, f16>>(multiplication);
  return bind_kind<Kind<bf16, bf16>>(multiplication);
}

}  // namespace kb::gemm
