// The softmax of the attention oracles, over rows of scores whose lengths differ.
#pragma once

#include "attention/contract.h"
#include "common/oracle.cuh"

namespace kb::attention {

// Of one row. A row with no score above -inf has weights of zero.
template <class Real>
struct SoftmaxSums {
  Real top;
  Real sum;  // of exp(score - top)
  Real sum_of_squares;

  KB_HD Real normalised(Real weighted) const { return sum > 0 ? weighted / sum : 0; }
  KB_HD Real log_sum_exp() const { return sum > 0 ? top + std::log(sum) : -INFINITY; }

  // Of a mean under these weights, from the sum of its squared terms.
  KB_HD double tolerance(DType dtype, Real squared_terms) const {
    return sum > 0 ? weight_tolerance(dtype, top) * std::sqrt(squared_terms) / sum : 0;
  }
};

// Several lanes share a row, so that a GPU gets through a few long ones.
template <class Real>
class OracleSoftmax {
 public:
  OracleSoftmax(const Call& call, int64_t max_rows, int64_t pitch)
      : pitch_(pitch),
        lanes_(std::min(static_cast<int64_t>(std::sqrt(pitch)), int64_t{64})),
        scores_(call.scratch<Real>(max_rows * pitch)),
        of_lanes_(call.scratch<SoftmaxSums<Real>>(max_rows * lanes_)),
        of_rows_(call.scratch<SoftmaxSums<Real>>(max_rows)),
        lengths_(call.scratch<int>(max_rows)) {}

  KB_HD int64_t pitch() const { return pitch_; }
  KB_HD Real* row(int64_t index) const { return scores_ + index * pitch_; }
  KB_HD int& length(int64_t index) const { return lengths_[index]; }
  KB_HD const SoftmaxSums<Real>& sums(int64_t index) const { return of_rows_[index]; }

  // Turns the scores of the first `rows` into exp(score - top), and finds their sums.
  void exponentiate(const Call& call, int64_t rows) const {
    for_each(call, rows * lanes_, Loop{*this, Step::find_tops});
    for_each(call, rows * lanes_, Loop{*this, Step::exponentiate});
    for_each(call, rows, Loop{*this, Step::add_lanes});
  }

  enum class Step { find_tops, exponentiate, add_lanes };
  struct Loop;

 private:
  KB_HD Real top_of(int64_t index) const {
    Real top = -INFINITY;
    for (int64_t lane = 0; lane < lanes_; ++lane) top = std::fmax(top, of_lanes_[index * lanes_ + lane].top);
    return top;
  }

  KB_HD void find_top(int64_t index, int64_t lane) const {
    Real top = -INFINITY;
    for (int64_t key = lane; key < length(index); key += lanes_) top = std::fmax(top, row(index)[key]);
    of_lanes_[index * lanes_ + lane] = {top, 0, 0};
  }

  KB_HD void exponentiate_lane(int64_t index, int64_t lane) const {
    const Real top = top_of(index);
    Real sum = 0;
    Real sum_of_squares = 0;
    for (int64_t key = lane; key < length(index); key += lanes_) {
      Real& weight = row(index)[key];
      weight = top == -INFINITY ? 0 : std::exp(weight - top);
      sum += weight;
      sum_of_squares += weight * weight;
    }
    of_lanes_[index * lanes_ + lane].sum = sum;
    of_lanes_[index * lanes_ + lane].sum_of_squares = sum_of_squares;
  }

  KB_HD void add_lanes(int64_t index) const {
    SoftmaxSums<Real> total{top_of(index), 0, 0};
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      total.sum += of_lanes_[index * lanes_ + lane].sum;
      total.sum_of_squares += of_lanes_[index * lanes_ + lane].sum_of_squares;
    }
    of_rows_[index] = total;
  }

  int64_t pitch_;
  int64_t lanes_;
  Real* scores_;
  SoftmaxSums<Real>* of_lanes_;
  SoftmaxSums<Real>* of_rows_;
  int* lengths_;
};

template <class Real>
struct OracleSoftmax<Real>::Loop {
  OracleSoftmax softmax;
  Step step;

  KB_HD void operator()(int64_t index) const {
    if (step == Step::find_tops) softmax.find_top(index / softmax.lanes_, index % softmax.lanes_);
    if (step == Step::exponentiate) softmax.exponentiate_lane(index / softmax.lanes_, index % softmax.lanes_);
    if (step == Step::add_lanes) softmax.add_lanes(index);
  }
};

}  // namespace kb::attention
