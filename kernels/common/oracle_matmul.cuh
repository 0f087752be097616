// The oracles' GEMM. Plain loops, arranged so that a GPU gets through real sizes in fp64.
#pragma once

#include "common/oracle.cuh"

namespace kb::oracle {

// Static, because the host side of a device lambda breaks when the linker merges it across files.
template <class Real>
static Real* widen(const Call& call, Input tensor, int64_t count) {
  Real* values = call.scratch<Real>(count);
  for_each(call, count, [=] KB_LAMBDA(int64_t i) { values[i] = Real(tensor[i]); });
  return values;
}

// An (n,k) matrix stored as (k,n), so that neighbouring threads read neighbouring values.
template <class Real>
struct Weights {
  const Real* values;
  int64_t n;
  int64_t k;
};

template <class Real>
static Weights<Real> widen_weights(const Call& call, Input tensor, int64_t n, int64_t k) {
  Real* values = call.scratch<Real>(n * k);
  for_each(call, n * k, [=] KB_LAMBDA(int64_t i) { values[i] = Real(tensor[i % n * k + i / n]); });
  return {values, n, k};
}

// Each index computes a few rows by a few columns, so that it loads less than it multiplies.
template <class Real, class Sink>
struct ProductTile {
  static constexpr int kRows = 8;
  static constexpr int kColumns = 4;

  const Real* a;
  int64_t m;
  Weights<Real> b;
  Sink sink;

  KB_HD int64_t column_stride() const { return ceil_div(b.n, kColumns); }
  KB_HD int64_t tiles() const { return ceil_div(m, kRows) * column_stride(); }

  KB_HD void operator()(int64_t index) const {
    const int64_t matrix = index / tiles();
    const int64_t first_row = index % tiles() / column_stride() * kRows;
    const int64_t first_column = index % column_stride();
    // Past an edge, the last row or column is computed again and dropped.
    const Real* rows[kRows];
    const Real* columns[kColumns];
    for (int r = 0; r < kRows; ++r) rows[r] = a + (matrix * m + std::min(first_row + r, m - 1)) * b.k;
    for (int c = 0; c < kColumns; ++c)
      columns[c] = b.values + matrix * b.k * b.n + std::min(first_column + c * column_stride(), b.n - 1);
    Real sums[kRows * kColumns] = {};
    for (int64_t k = 0; k < b.k; ++k) {
      KB_UNROLL
      for (int i = 0; i < kRows * kColumns; ++i)
        sums[i] += rows[i / kColumns][k] * columns[i % kColumns][k * b.n];
    }
    // From a copy, so that the loop above keeps its registers and a sink is compiled only once.
    Real results[kRows * kColumns];
    KB_UNROLL
    for (int i = 0; i < kRows * kColumns; ++i) results[i] = sums[i];
    KB_DO_NOT_UNROLL
    for (int i = 0; i < kRows * kColumns; ++i) {
      const int64_t row = first_row + i / kColumns;
      const int64_t column = first_column + i % kColumns * column_stride();
      if (row < m && column < b.n) sink(matrix * m + row, column, results[i]);
    }
  }
};

// Calls sink(row, column, value) for each element of a (m,k) * b (n,k)^T. Rows count on through a batch.
template <class Real, class Sink>
void multiply(const Call& call, const Real* a, int64_t m, const Weights<Real>& b, const Sink& sink,
              int64_t batch = 1) {
  const ProductTile<Real, Sink> tile{a, m, b, sink};
  for_each(call, batch * tile.tiles(), tile);
}

}  // namespace kb::oracle
