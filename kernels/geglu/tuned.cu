// GEGLU in one pass, bound by memory: each input is read once and each output written once.
//
// Accesses are as wide as the row length allows, since the second half of a row is only as aligned as the
// width. GELU costs two hardware functions and a dozen multiply-adds, so that small shapes, which are
// bound by latency, wait for little but their loads.
#include "common/activations.cuh"
#include "common/launch.cuh"
#include "common/pack.cuh"
#include "geglu/geglu.h"

namespace kb::geglu {
namespace {

template <class T, int kColumns, int kRows, bool kTanhForm>
__global__ void __launch_bounds__(256) gate_rows(const T* x, T* out, unsigned rows, unsigned width) {
  using Columns = Pack<T, kColumns>;
  const unsigned column = table_column() * kColumns;
  const int64_t first = table_row() * kRows;
  if (column >= width || first >= rows) return;
  Columns gates[kRows] = {};
  Columns values[kRows] = {};
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    if (r > 0 && first + r >= rows) break;
    const T* source = x + (first + r) * 2 * width + column;
    gates[r] = Columns::load_constant(source);
    values[r] = Columns::load_constant(source + width);
  }
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    float results[kColumns];
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
      results[c] = (kTanhForm ? fast_gelu_tanh(gates[r][c]) : fast_gelu_erf(gates[r][c])) * values[r][c];
    }
    if (r == 0 || first + r < rows) Columns::from(results).store(out + (first + r) * width + column);
  }
}

template <class T>
void launch_typed(const Sizes& sizes, const T* x, T* out, const TilePlan& plan, Stream stream) {
  const LaunchShape shape =
      table_launch(sizes.width / plan.columns, ceil_div(int64_t{sizes.rows}, plan.rows), plan.block);
  with_constant<1, 2, 4, 8>(plan.columns, [&](auto columns) {
    with_constant<1, 2, 4>(plan.rows, [&](auto rows) {
      constexpr int kColumns = decltype(columns)::value;
      launch_kernel(
          sizes.tanh_form ? gate_rows<T, kColumns, rows, true> : gate_rows<T, kColumns, rows, false>, shape,
          stream, x, out, sizes.rows, sizes.width);
    });
  });
}

}  // namespace

void launch_tuned(const Sizes& sizes, const void* x, void* out, const TilePlan& plan, Stream stream) {
  with_float_type(sizes.dtype, [&](auto element) {
    using T = decltype(element);
    launch_typed(sizes, static_cast<const T*>(x), static_cast<T*>(out), plan, stream);
  });
}

}  // namespace kb::geglu
