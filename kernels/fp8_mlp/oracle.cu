#include "common/oracle_matmul.cuh"
#include "fp8_mlp/fp8_mlp.h"

namespace kbench::fp8_mlp {

namespace {

// The tensor cores' FP8 sums are good to about this, relative to the larger of 1 and the value.
constexpr double kTieWidth = 0x1p-9;

// Leaves each output open by the most that one hidden unit at a rounding tie could move it.
void leave_ties_open(const Evaluation& evaluation, Sizes sizes, const float* tie_steps) {
  const Input w_down = evaluation.in("w_down");
  const Input s_hidden = evaluation.in("s_hidden");
  const Input s_down = evaluation.in("s_down");
  const Output out = evaluation.out("out");
  oracle::for_each(evaluation, int64_t{sizes.m} * sizes.n, [=] KB_HD(int64_t index) {
    double most = 0;
    for (int unit = 0; unit < sizes.h; ++unit) {
      const float step = tie_steps[index / sizes.n * sizes.h + unit];
      if (step > 0) most = fmax(most, step * fabs(w_down[index % sizes.n * sizes.h + unit]));
    }
    out.leave_open(index, most * s_hidden[0] * s_down[0]);
  });
}

}  // namespace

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
  float* tie_steps = out.slack == nullptr ? nullptr : evaluation.scratch<float>(int64_t{sizes.m} * sizes.h);
  oracle::multiply(
      evaluation, oracle::widen<Real>(evaluation, evaluation.in("x"), int64_t{sizes.m} * sizes.k), sizes.m,
      oracle::widen_weights<Real>(evaluation, evaluation.in("w_up"), sizes.h, sizes.k),
      [=] KB_HD(int64_t token, int64_t unit, Real sum) {
        const Real activated = oracle::gelu_tanh(sum * Real(s_x[0]) * Real(s_up[0]) + Real(b_up[unit]));
        hidden[token * sizes.h + unit] = Real(round_to(DType::e4m3, activated / Real(s_hidden[0])));
        if (tie_steps == nullptr) return;
        const double width = kTieWidth * fmax(1.0, double(activated));
        tie_steps[token * sizes.h + unit] =
            static_cast<float>(round_to(DType::e4m3, (activated + width) / s_hidden[0]) -
                               round_to(DType::e4m3, (activated - width) / s_hidden[0]));
      });
  oracle::multiply(evaluation, hidden, sizes.m,
                   oracle::widen_weights<Real>(evaluation, evaluation.in("w_down"), sizes.n, sizes.h),
                   [=] KB_HD(int64_t token, int64_t column, Real sum) {
                     out.set(token * sizes.n + column,
                             sum * Real(s_hidden[0]) * Real(s_down[0]) + Real(b_down[column]));
                   });
  if (tie_steps != nullptr) leave_ties_open(evaluation, sizes, tie_steps);
}

template void evaluate<float>(const Evaluation&);
template void evaluate<double>(const Evaluation&);

}  // namespace kbench::fp8_mlp
