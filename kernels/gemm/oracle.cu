#include "common/oracle_matmul.cuh"
#include "gemm/gemm.h"

namespace kbench::gemm {

template <class Real>
void evaluate(const Evaluation& evaluation) {
  const Sizes sizes = sizes_of(evaluation.dims);
  const Input bias = evaluation.in("bias");
  const Output out = evaluation.out("out");
  oracle::multiply(evaluation,
                   oracle::widen<Real>(evaluation, evaluation.in("a"), int64_t{sizes.m} * sizes.k), sizes.m,
                   oracle::widen_weights<Real>(evaluation, evaluation.in("b"), sizes.n, sizes.k),
                   [=] KB_HD(int64_t row, int64_t column, Real sum) {
                     out.set(row * sizes.n + column, bias ? sum + Real(bias[column]) : sum);
                   });
}

template void evaluate<float>(const Evaluation&);
template void evaluate<double>(const Evaluation&);

}  // namespace kbench::gemm
