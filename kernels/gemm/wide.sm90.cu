#include "gemm/bind_kind.cuh"

namespace kb::gemm {

Launch bind_wide(const Multiplication& product) {
  const DType dtype = product.a.high.dtype;
  if (dtype == DType::i8) return bind_kind<Kind<int8_t, int>>(product);
  if (dtype == DType::f32) return bind_kind<Kind<float, float>>(product);
  return bind_kind<Kind<bf16, float, 2>>(product);
}

}  // namespace kb::gemm
