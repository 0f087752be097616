#include "common/oracle.cuh"
#include "fp8_cast/family.h"

namespace kb::fp8_cast {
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
void evaluate_quant(const Call& call, Sizes sizes) {
  const Input x = call.in("x");
  const Output q = call.out("q");
  const Output scales = call.out("scales");
  const Output out = call.out("out");
  const int64_t group_count = int64_t{sizes.tokens} * sizes.groups();
  Real* amax = call.scratch<Real>(group_count);
  for_each(call, group_count, [=] KB_LAMBDA(int64_t group) {
    const int64_t row = group / sizes.groups() * sizes.width;
    const int64_t first = group % sizes.groups() * kGroup;
    Real largest = sizes.min_amax;
    for (int64_t c = first; c < first + kGroup && c < sizes.width; ++c) {
      largest = std::fmax(largest, std::fabs(Real(x[row + c])));
    }
    amax[group] = largest;
    scales.set(group, round_to(DType::f32, largest / kLargestQ));
  });
  for_each(call, int64_t{sizes.tokens} * sizes.width, [=] KB_LAMBDA(int64_t index) {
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

void evaluate_back(const Call& call, Sizes sizes) {
  const Input q = call.in("q");
  const Input scales = call.in("scales");
  const Output out = call.out("out");
  for_each(call, int64_t{sizes.tokens} * sizes.width, [=] KB_LAMBDA(int64_t index) {
    out.set(index, dequantise(q[index],
                              scales[index / sizes.width * sizes.groups() + index % sizes.width / kGroup]));
  });
}

void fill_with_zero_groups(const Call& call, Output tensor, Distribution distribution) {
  const uint64_t seed = call.seed();
  for_each(call, call.size("T") * call.size("H"), [=] KB_LAMBDA(int64_t index) {
    tensor.set(index, index / kGroup % 3 == 0 ? 0 : seeded_value(distribution, seed, index));
  });
}

}  // namespace

template <class Real>
void evaluate(const Call& call) {
  if (call.in("x")) return evaluate_quant<Real>(call, sizes_of(call.dims()));
  evaluate_back(call, sizes_of(call.dims()));
}

Values with_zero_groups(const std::string& name, Distribution distribution) {
  return [=](const Call& call) { fill_with_zero_groups(call, call.out(name), distribution); };
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::fp8_cast
