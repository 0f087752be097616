// The oracles' reduction of each row, in two steps so that a GPU gets through a few very wide ones.
#pragma once

#include "common/oracle.cuh"

namespace kb::oracle {

enum class Reduction { sum, maximum };

template <class Real, class Term>
struct RowReduction {
  Reduction kind;
  int64_t width;
  int64_t lanes;
  Term term;
  Real* partial;
  Real* result = nullptr;  // null in the first step

  KB_HD void operator()(int64_t index) const {
    Real total = kind == Reduction::sum ? 0 : -INFINITY;
    const auto add = [&](Real value) {
      total = kind == Reduction::sum ? total + value : std::fmax(total, value);
    };
    if (result == nullptr) {
      for (int64_t column = index % lanes; column < width; column += lanes) add(term(index / lanes, column));
      partial[index] = total;
    } else {
      for (int64_t lane = 0; lane < lanes; ++lane) add(partial[index * lanes + lane]);
      result[index] = total;
    }
  }
};

// Of term(row, column) over each row of a family whose dimensions are `rows` and `width`.
template <class Real, class Term>
const Real* reduce_rows(const Call& call, Reduction kind, const Term& term) {
  const int64_t rows = call.size("rows");
  const int64_t width = call.size("width");
  const auto lanes = static_cast<int64_t>(std::sqrt(width));
  RowReduction<Real, Term> reduction{kind, width, lanes, term, call.scratch<Real>(rows * lanes)};
  for_each(call, rows * lanes, reduction);
  reduction.result = call.scratch<Real>(rows);
  for_each(call, rows, reduction);
  return reduction.result;
}

}  // namespace kb::oracle
