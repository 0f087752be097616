#include "common/oracle.cuh"
#include "fp8_cast/fp8_cast.h"

namespace kbench::fp8_cast {
namespace {

// How far two fp32 roundings can move x * (448 / amax). Within that of a tie, either neighbour is right.
constexpr double kTieWidth = 0x1p-22;
// One unit in an fp32 scale.
constexpr double kScaleWidth = 0x1p-23;

// The product is rounded to fp32 first, as the definition has it.
KB_HD double dequantise(double q, double scale) {
  return round_to(DType::bf16, round_to(DType::f32, q * scale));
}

template <class Real>
void evaluate_quant(const Evaluation& evaluation, Sizes sizes) {
  const Input x = evaluation.in("x");
  const Output q = evaluation.out("q");
  const Output scales = evaluation.out("scales");
  const Output out = evaluation.out("out");
  const int64_t group_count = int64_t{sizes.tokens} * sizes.groups();
  Real* amax = evaluation.scratch<Real>(group_count);
  oracle::for_each(evaluation, group_count, [=] KB_HD(int64_t group) {
    const int64_t row = group / sizes.groups() * sizes.width;
    const int64_t first = group % sizes.groups() * kGroup;
    Real largest = kLeastAmax;
    for (int64_t c = first; c < first + kGroup && c < sizes.width; ++c) {
      largest = std::fmax(largest, std::fabs(Real(x[row + c])));
    }
    amax[group] = largest;
    scales.set(group, round_to(DType::f32, largest / kLargestQ));
  });
  oracle::for_each(evaluation, int64_t{sizes.tokens} * sizes.width, [=] KB_HD(int64_t index) {
    const Real largest = amax[index / sizes.width * sizes.groups() + index % sizes.width / kGroup];
    const double scaled = Real(x[index]) * (kLargestQ / largest);
    const double nearest = round_to(DType::e4m3, scaled);
    const double smaller = round_to(DType::e4m3, scaled * (1 - kTieWidth));
    const double larger = round_to(DType::e4m3, scaled * (1 + kTieWidth));
    q.set(index, nearest);
    q.leave_open(index, fabs(larger - smaller));
    if (!out) return;
    const double scale = round_to(DType::f32, largest / kLargestQ);
    out.set(index, dequantise(nearest, scale));
    out.leave_open(index, fabs(dequantise(larger, scale * (1 + kScaleWidth)) -
                               dequantise(smaller, scale * (1 - kScaleWidth))));
  });
}

void evaluate_back(const Evaluation& evaluation, Sizes sizes) {
  const Input q = evaluation.in("q");
  const Input scales = evaluation.in("scales");
  const Output out = evaluation.out("out");
  oracle::for_each(evaluation, int64_t{sizes.tokens} * sizes.width, [=] KB_HD(int64_t index) {
    out.set(index, dequantise(q[index],
                              scales[index / sizes.width * sizes.groups() + index % sizes.width / kGroup]));
  });
}

}  // namespace

template <class Real>
void evaluate(const Evaluation& evaluation) {
  if (evaluation.in("x")) return evaluate_quant<Real>(evaluation, sizes_of(evaluation.dims));
  evaluate_back(evaluation, sizes_of(evaluation.dims));
}

template void evaluate<float>(const Evaluation&);
template void evaluate<double>(const Evaluation&);

}  // namespace kbench::fp8_cast
