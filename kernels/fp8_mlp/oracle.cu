#include "common/oracle_matmul.cuh"
#include "fp8_mlp/family.h"

namespace kb::fp8_mlp {

namespace {

// The tensor cores' FP8 sums are good to about this, relative to the larger of 1 and the value.
constexpr double kTieWidth = 0x1p-9;

// Leaves each output open by the most that one hidden unit at a rounding tie could move it.
void leave_ties_open(const Call& call, Sizes sizes, const float* tie_steps) {
  const Input w_down = call.in("w_down");
  const Input s_hidden = call.in("s_hidden");
  const Input s_down = call.in("s_down");
  const Output out = call.out("out");
  for_each(call, int64_t{sizes.m} * sizes.n, [=] KB_LAMBDA(int64_t index) {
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
void evaluate(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  const Input b_up = call.in("b_up");
  const Input b_down = call.in("b_down");
  const Input s_x = call.in("s_x");
  const Input s_up = call.in("s_up");
  const Input s_hidden = call.in("s_hidden");
  const Input s_down = call.in("s_down");
  const Output out = call.out("out");

  Real* hidden = call.scratch<Real>(int64_t{sizes.m} * sizes.h);
  float* tie_steps = out.slack == nullptr ? nullptr : call.scratch<float>(int64_t{sizes.m} * sizes.h);
  oracle::multiply(
      call, oracle::widen<Real>(call, call.in("x"), int64_t{sizes.m} * sizes.k), sizes.m,
      oracle::widen_weights<Real>(call, call.in("w_up"), sizes.h, sizes.k),
      [=] KB_LAMBDA(int64_t token, int64_t unit, Real sum) {
        const Real activated = oracle::gelu_tanh(sum * Real(s_x[0]) * Real(s_up[0]) + Real(b_up[unit]));
        hidden[token * sizes.h + unit] = Real(round_to(DType::e4m3, activated / Real(s_hidden[0])));
        if (tie_steps == nullptr) return;
        const double width = kTieWidth * fmax(1.0, double(activated));
        tie_steps[token * sizes.h + unit] =
            static_cast<float>(round_to(DType::e4m3, (activated + width) / s_hidden[0]) -
                               round_to(DType::e4m3, (activated - width) / s_hidden[0]));
      });
  oracle::multiply(
      call, hidden, sizes.m, oracle::widen_weights<Real>(call, call.in("w_down"), sizes.n, sizes.h),
      [=] KB_LAMBDA(int64_t token, int64_t column, Real sum) {
        out.set(token * sizes.n + column, sum * Real(s_hidden[0]) * Real(s_down[0]) + Real(b_down[column]));
      });
  if (tie_steps != nullptr) leave_ties_open(call, sizes, tie_steps);
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::fp8_mlp
