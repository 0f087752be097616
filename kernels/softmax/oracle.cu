#include "common/oracle_rows.cuh"
#include "softmax/family.h"

namespace kb::softmax {

template <class Real>
void evaluate(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  const int64_t width = sizes.rows.width;
  const Input x = call.in("x");
  const Output out = call.out("out");
  const auto at = [=] KB_LAMBDA(int64_t row, int64_t column) -> Real {
    return column < sizes.seen(row) ? Real(x[row * width + column]) : -INFINITY;
  };
  const Real* top = oracle::reduce_rows<Real>(call, oracle::Reduction::maximum, at);
  const Real* sum = oracle::reduce_rows<Real>(
      call, oracle::Reduction::sum,
      [=] KB_LAMBDA(int64_t row, int64_t column) -> Real { return std::exp(at(row, column) - top[row]); });
  for_each(call, sizes.rows.count * width, [=] KB_LAMBDA(int64_t index) {
    const int64_t row = index / width;
    const Real below = at(row, index % width) - top[row];
    out.set(index, sizes.log ? below - std::log(sum[row]) : std::exp(below) / sum[row]);
  });
}

void fill_with_masked_places(const Call& call) {
  const int64_t width = call.size("width");
  const Distribution values = normal(0, call.real("std"));
  const uint64_t seed = call.seed();
  const Output x = call.out("x");
  for_each(call, call.size("rows") * width, [=] KB_LAMBDA(int64_t index) {
    // In runs, so that some threads hold nothing else.
    const bool is_masked = index % width > 0 && random_bits(~seed, index / 64) % 3 == 0;
    x.set(index, is_masked ? -HUGE_VAL : seeded_value(values, seed, index));
  });
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::softmax
