#include "common/oracle_matmul.cuh"
#include "gemm/family.h"

namespace kb::gemm {
namespace {

// Each matrix of a batch, widened, and transposed where that is asked.
template <class Real>
Real* widen_matrices(const Call& call, const char* name, int64_t rows, int64_t columns, bool transpose) {
  const Input tensor = call.in(name);
  const int64_t count = call.size("batch") * rows * columns;
  Real* values = call.scratch<Real>(count);
  for_each(call, count, [=] KB_LAMBDA(int64_t i) {
    const int64_t within = i % (rows * columns);
    values[i] = Real(tensor[transpose ? i - within + within % columns * rows + within / columns : i]);
  });
  return values;
}

template <class Real>
void multiply_batch(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  const Input bias = call.in("bias");
  const Output out = call.out("out");
  oracle::multiply(
      call, widen_matrices<Real>(call, "a", sizes.m, sizes.k, sizes.a_is_k_by_m()), sizes.m,
      {widen_matrices<Real>(call, "b", sizes.k, sizes.n, !sizes.b_is_k_by_n()), sizes.n, sizes.k},
      [=] KB_LAMBDA(int64_t row, int64_t column, Real sum) {
        out.set(row * sizes.n + column, bias ? sum + Real(bias[column]) : sum);
      },
      sizes.batch);
}

}  // namespace

template <class Real>
void evaluate(const Call& call) {
  // Only fp64 holds every i32 sum exactly.
  if (call.choice("dtype") == "i8") return multiply_batch<double>(call);
  multiply_batch<Real>(call);
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::gemm
