#include "gemm/bind_kind.cuh"

namespace kb::gemm {

Launch bind_wide(const Multiplication& multiplication) {
  const DType dtype = multiplication.a.high.dtype;
  if (dtype == DType::i8) return bind_kind<Kind<int8_t, int>>(multiplication);
  if (dtype == DType::f32) return bind_kind<Kind<float, float>>(multiplication);
  return bind_kind<Kind<bf16, float, 2>>(multiplication);
}

}  // namespace kb::gemm
