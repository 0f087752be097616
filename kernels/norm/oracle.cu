#include "common/oracle_rows.cuh"
#include "norm/family.h"

namespace kb::norm {
namespace {

// What is normalised: x, or its sum with the residual.
template <class Real>
struct Source {
  Input x;
  Input residual;
  int64_t width;
  DType sum_dtype;

  KB_HD Real operator()(int64_t row, int64_t column) const {
    const int64_t index = row * width + column;
    return residual ? Real(round_to(sum_dtype, float(x[index] + residual[index]))) : Real(x[index]);
  }
};

template <class Real>
struct Normalised {
  Source<Real> source;
  Input gain;
  Input bias;
  Real eps;
  const Real* sums = nullptr;  // null for RMS norm
  const Real* squares = nullptr;

  KB_HD Real centred(int64_t row, int64_t column) const {
    return source(row, column) - (sums == nullptr ? 0 : sums[row] / Real(source.width));
  }

  KB_HD Real operator()(int64_t row, int64_t column) const {
    const Real unit = centred(row, column) / std::sqrt(squares[row] / Real(source.width) + eps);
    return unit * Real(gain[column]) + (bias ? Real(bias[column]) : 0);
  }
};

template <class Real>
Normalised<Real> normalise(const Call& call, DType sum_dtype) {
  Normalised<Real> result{{call.in("x"), call.in("residual"), call.size("width"), sum_dtype},
                          call.in("gain"),
                          call.in("bias"),
                          Real(call.real("eps"))};
  if (result.bias) result.sums = oracle::reduce_rows<Real>(call, oracle::Reduction::sum, result.source);
  const Real* squares = oracle::reduce_rows<Real>(
      call, oracle::Reduction::sum, [=] KB_LAMBDA(int64_t row, int64_t column) -> Real {
        return result.centred(row, column) * result.centred(row, column);
      });
  result.squares = squares;
  return result;
}

}  // namespace

template <class Real>
void evaluate(const Call& call) {
  const rowwise::Rows rows = sizes_of(call.dims()).rows;
  const Output residual = call.out("residual");
  const Output out = call.out(residual ? "x" : "out");
  const Normalised<Real> of_stored = normalise<Real>(call, rows.dtype);
  // Fused kernels normalise the sum before or after they round it, and either is right.
  const Normalised<Real> of_unrounded = residual ? normalise<Real>(call, DType::f32) : of_stored;
  for_each(call, int64_t{rows.count} * rows.width, [=] KB_LAMBDA(int64_t index) {
    const int64_t row = index / rows.width;
    const int64_t column = index % rows.width;
    out.set(index, of_stored(row, column));
    if (!residual) return;
    residual.set(index, of_stored.source(row, column));
    out.leave_open(index, fabs(of_unrounded(row, column) - of_stored(row, column)));
  });
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::norm
