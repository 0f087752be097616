#include "common/oracle_matmul.cuh"
#include "fp8_mlp/fp8_mlp.h"

namespace kbench::fp8_mlp {

template <class Real>
void evaluate(const Evaluation& evaluation) {
  const Sizes sizes = sizes_of(evaluation.dims);
  const Input b_up = evaluation.in("b_up");
  const Input b_down = evaluation.in("b_down");
  const Input s_x = evaluation.in("s_x");
  const Input s_up = evaluation.in("s_up");
  const Input s_hidden = evaluation.in("s_hidden");
  const Input s_down = evaluation.in("s_down");
  const Output out = evaluation.out("out");

  Real* hidden = evaluation.scratch<Real>(int64_t{sizes.m} * sizes.h);
  oracle::multiply(
      evaluation, oracle::widen<Real>(evaluation, evaluation.in("x"), int64_t{sizes.m} * sizes.k), sizes.m,
      oracle::widen_weights<Real>(evaluation, evaluation.in("w_up"), sizes.h, sizes.k),
      [=] KB_HD(int64_t token, int64_t unit, Real sum) {
        const Real activated = oracle::gelu_tanh(sum * Real(s_x[0]) * Real(s_up[0]) + Real(b_up[unit]));
        hidden[token * sizes.h + unit] = Real(round_to(DType::e4m3, activated / Real(s_hidden[0])));
      });
  oracle::multiply(evaluation, hidden, sizes.m,
                   oracle::widen_weights<Real>(evaluation, evaluation.in("w_down"), sizes.n, sizes.h),
                   [=] KB_HD(int64_t token, int64_t column, Real sum) {
                     out.set(token * sizes.n + column,
                             sum * Real(s_hidden[0]) * Real(s_down[0]) + Real(b_down[column]));
                   });
}

template void evaluate<float>(const Evaluation&);
template void evaluate<double>(const Evaluation&);

}  // namespace kbench::fp8_mlp
