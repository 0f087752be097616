// A Multiplication on the kernels of one Kind.
#pragma once

#include "gemm/persistent.cuh"
#include "gemm/tuned.h"

namespace kb::gemm {

template <class Kind>
Launch bind_kind(const Multiplication& product) {
  using Out = typename Kind::Out;
  Operands<Kind::kPlanes, 1> operands{{product.a.high}, {product.b.high}, {product.out}};
  if constexpr (Kind::kPlanes == 2) operands.a[1] = product.a.low, operands.b[1] = product.b.low;
  if constexpr (std::is_same_v<Out, int>) {
    return bind_product<Kind>(operands, product.plan, KeepSums{}, product.follows, product.stream);
  } else {
    const AddBias<Out> add_bias{static_cast<const Out*>(product.bias), static_cast<int>(product.out.columns)};
    return bind_product<Kind>(operands, product.plan, add_bias, product.follows, product.stream);
  }
}

}  // namespace kb::gemm
