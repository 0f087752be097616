#include "gemm/bind_kind.cuh"

namespace kb::gemm {

Launch bind_narrow(const Multiplication& product) {
  const DType dtype = product.a.high.dtype;
  if (dtype == DType::e4m3) return bind_kind<Kind<e4m3, bf16>>(product);
  if (dtype == DType::f16) return bind_kind<Kind<f16, f16>>(product);
  return bind_kind<Kind<bf16, bf16>>(product);
}

}  // namespace kb::gemm
