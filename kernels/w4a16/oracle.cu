#include "common/oracle_matmul.cuh"
#include "w4a16/family.h"

namespace kb::w4a16 {

template <class Real>
void evaluate(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  const Input b = call.in("b");
  const Input scales = call.in("scales");
  const Input zeros = call.in("zeros");
  const Output out = call.out("out");
  const int64_t a_count = int64_t{sizes.m} * sizes.k;
  const int64_t w_count = int64_t{sizes.n} * sizes.k;
  Real* a = oracle::widen<Real>(call, call.in("a"), a_count);
  Real* w = call.scratch<Real>(w_count);
  for_each(call, w_count, [=] KB_LAMBDA(int64_t i) {
    const int64_t given = i % sizes.n * sizes.k + i / sizes.n;
    w[i] = Real((b[given] - zeros[given / sizes.group]) * scales[given / sizes.group]);
  });
  oracle::multiply(
      call, a, sizes.m, {w, sizes.n, sizes.k},
      [=] KB_LAMBDA(int64_t row, int64_t column, Real sum) { out.set(row * sizes.n + column, sum); });
  if (out.slack == nullptr) return;

  // A kernel may round each weight to the dtype. Those errors add up at random, and this is over nine
  // standard deviations of their sum.
  const double share = 2 * ulp(sizes.dtype, 1);
  for_each(call, a_count, [=] KB_LAMBDA(int64_t i) { a[i] *= a[i]; });
  for_each(call, w_count, [=] KB_LAMBDA(int64_t i) { w[i] *= w[i]; });
  oracle::multiply(call, a, sizes.m, {w, sizes.n, sizes.k},
                   [=] KB_LAMBDA(int64_t row, int64_t column, Real squares) {
                     out.widen_tolerance(row * sizes.n + column, share * std::sqrt(squares));
                   });
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::w4a16
