#include "gemm/bind_kind.cuh"

namespace kb::gemm {

Launch bind_transposed(const Multiplication& product, Layout layout) {
  const auto bind = [&]<class T>(T /*element*/) {
    return layout == Layout::nn ? bind_kind<Kind<T, T, 1, Transposed::b>>(product)
                                : bind_kind<Kind<T, T, 1, Transposed::both>>(product);
  };
  return product.out.dtype == DType::f16 ? bind(f16{}) : bind(bf16{});
}

}  // namespace kb::gemm
