#include "gemm/bind_kind.cuh"

namespace kb::gemm {

Launch bind_transposed(const Multiplication& multiplication, Layout layout) {
  const auto bind = [&]<class T>(T /*element*/) {
    return layout == Layout::nn ? bind_kind<Kind<T, T, 1, Transposed::b>>(multiplication)
                                : bind_kind<Kind<T, T, 1, Transposed::both>>(multiplication);
  };
  return multiplication.out.dtype == DType::f16 ? bind(f16{}) : bind(bf16{});
}

}  // namespace kb::gemm
