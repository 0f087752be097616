// A Multiplication on the kernels of one Kind.
#pragma once

#include "gemm/persistent.cuh"
#include "gemm/tuned.h"

namespace kb::gemm {

template <class Kind>
Launch bind_kind(const Multiplication& multiplication) {
  using Out = typename Kind::Out;
  Operands<Kind::kBf16Parts, 1> operands{
      {multiplication.a.high}, {multiplication.b.high}, {multiplication.out}};
  if constexpr (Kind::kBf16Parts == 2)
    operands.a[1] = multiplication.a.low, operands.b[1] = multiplication.b.low;
  if constexpr (std::is_same_v<Out, int>) {
    return bind_gemm<Kind>(operands, multiplication.plan, NoEpilogue{}, multiplication.dependent_launch,
                           multiplication.stream);
  } else {
    const AddBias<Out> add_bias{static_cast<const Out*>(multiplication.bias),
                                static_cast<int>(multiplication.out.columns)};
    return bind_gemm<Kind>(operands, multiplication.plan, add_bias, multiplication.dependent_launch,
                           multiplication.stream);
  }
}

}  // namespace kb::gemm
