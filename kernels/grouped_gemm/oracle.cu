#include "common/oracle_matmul.cuh"
#include "grouped_gemm/family.h"

namespace kb::grouped_gemm {

void fill_offsets(const Call& call, Routing routing) {
  const Output out = call.out("offsets");
  int64_t index = 0;
  for (const int offset : routed_offsets(call.dims(), routing)) {
    for_each(call, 1, [=] KB_LAMBDA(int64_t) { out.set(index, offset); });
    ++index;
  }
}

std::vector<int> fetch_offsets(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  std::vector<int> offsets(sizes.experts + 1);
  for (int i = 0; i <= sizes.experts; ++i)
    offsets[i] = fetch(call, static_cast<const int*>(call.in("offsets").data) + i);
  const auto is_bad_step = [&](int64_t from, int64_t to) { return to < from || to - from > sizes.tokens; };
  if (offsets.front() != 0 || offsets.back() != sizes.rows() ||
      std::ranges::adjacent_find(offsets, is_bad_step) != offsets.end())
    throw UsageError("offsets must rise from 0 to tokens * top_k, by at most tokens at a time");
  return offsets;
}

// An expert at a time, since all their weights would take gigabytes in fp64.
template <class Real>
void evaluate(const Call& call) {
  const Sizes sizes = sizes_of(call.dims());
  const Input b = call.in("b");
  const Input a_scales = call.in("a_scales");
  const Input b_scales = call.in("b_scales");
  const Output out = call.out("out");
  const int64_t a_count = int64_t{sizes.rows()} * sizes.k;
  const int64_t w_count = int64_t{sizes.n} * sizes.k;
  Real* a = oracle::widen<Real>(call, call.in("a"), a_count);
  Real* w = call.scratch<Real>(w_count);
  for_each(call, a_scales ? a_count : 0, [=] KB_LAMBDA(int64_t i) {
    a[i] *= Real(a_scales[i / sizes.k * sizes.scales_along_k() + i % sizes.k / gemm::kScaleBlock]);
  });
  const std::vector<int> offsets = fetch_offsets(call);
  for (int64_t expert = 0; expert < sizes.experts; ++expert) {
    const int64_t first = offsets[expert];
    if (offsets[expert + 1] == first) continue;
    for_each(call, w_count, [=] KB_LAMBDA(int64_t i) {
      const int64_t column = i % sizes.n;
      const int64_t depth = i / sizes.n;
      const int64_t block = expert * sizes.scales_along_n() + column / gemm::kScaleBlock;
      w[i] = Real(b[expert * w_count + column * sizes.k + depth]) *
             (b_scales ? Real(b_scales[block * sizes.scales_along_k() + depth / gemm::kScaleBlock]) : 1);
    });
    oracle::multiply(call, a + first * sizes.k, offsets[expert + 1] - first, {w, sizes.n, sizes.k},
                     [=] KB_LAMBDA(int64_t row, int64_t column, Real sum) {
                       out.set((first + row) * sizes.n + column, sum);
                     });
  }
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::grouped_gemm
