#include "common/oracle_matmul.cuh"
#include "relax/family.h"

namespace kb::relax {
namespace {

// Members are public because nvcc allows device lambdas only in public member functions.
template <class Real>
struct Block {
  const Call& call;
  Sizes sizes = sizes_of(call.dims());
  int64_t c = sizes.width;
  int64_t count = sizes.tokens() * c;
  oracle::Weights<Real> w_qkv = oracle::widen_weights<Real>(call, call.in("w_qkv"), 3 * c, c);
  oracle::Weights<Real> w_o = oracle::widen_weights<Real>(call, call.in("w_o"), c, c);
  oracle::Weights<Real> w_up = oracle::widen_weights<Real>(call, call.in("w_up"), kMlpRatio* c, c);
  oracle::Weights<Real> w_down = oracle::widen_weights<Real>(call, call.in("w_down"), c, kMlpRatio* c);
  Real* moments = call.scratch<Real>(2 * sizes.tokens());
  Real* narrow = call.scratch<Real>(count);
  Real* wide = call.scratch<Real>(kMlpRatio * count);
  Real* attended = call.scratch<Real>(count);

  void measure_moments(const Real* z) const {
    const int64_t width = c;
    Real* result = moments;
    for_each(call, sizes.tokens(), [=] KB_LAMBDA(int64_t token) {
      const Real* row = z + token * width;
      Real mean = 0;
      for (int64_t i = 0; i < width; ++i) mean += row[i];
      mean /= Real(width);
      Real squares = 0;
      for (int64_t i = 0; i < width; ++i) squares += (row[i] - mean) * (row[i] - mean);
      result[2 * token] = mean;
      result[2 * token + 1] = 1 / std::sqrt(squares / Real(width) + kLayerNormEps);
    });
  }

  void layer_norm(const Real* z, Input gain, Input bias, Real* out) const {
    const int64_t width = c;
    const Real* known = moments;
    for_each(call, count, [=] KB_LAMBDA(int64_t i) {
      const Real* row = known + i / width * 2;
      out[i] = (z[i] - row[0]) * row[1] * Real(gain[i % width]) + Real(bias[i % width]);
    });
  }

  void normalise_heads(Real* qkv) const {
    const Sizes s = sizes;
    for_each(call, s.tokens() * 2 * s.heads, [=] KB_LAMBDA(int64_t index) {
      Real* head = qkv + index / (2 * s.heads) * 3 * s.width + index % (2 * s.heads) * s.head_size();
      Real squares = 0;
      for (int i = 0; i < s.head_size(); ++i) squares += head[i] * head[i];
      const Real factor = 1 / std::sqrt(squares / Real(s.head_size()) + kHeadNormEps);
      for (int i = 0; i < s.head_size(); ++i) head[i] *= factor;
    });
  }

  // Normalised heads bound a score by the root of the head size, so its exponential cannot overflow.
  void attend(const Real* qkv, Real* mixed) const {
    const Sizes s = sizes;
    for_each(call, s.tokens() * s.heads, [=] KB_LAMBDA(int64_t index) {
      const int size = s.head_size();
      const int64_t token = index % s.tokens();
      const int64_t column = index / s.tokens() * size;
      Real query[kMaxHeadSize];
      Real sums[kMaxHeadSize] = {};
      for (int i = 0; i < size; ++i) query[i] = qkv[token * 3 * s.width + column + i] / std::sqrt(Real(size));
      Real total = 0;
      for (int64_t earlier = token - token % s.length; earlier <= token; ++earlier) {
        const Real* key = qkv + (earlier * 3 + 1) * s.width + column;
        Real score = 0;
        for (int i = 0; i < size; ++i) score += query[i] * key[i];
        const Real share = std::exp(score);
        total += share;
        for (int i = 0; i < size; ++i) sums[i] += share * key[s.width + i];
      }
      for (int i = 0; i < size; ++i) mixed[token * s.width + column + i] = sums[i] / total;
    });
  }

  void project(const Real* rows, const oracle::Weights<Real>& weights, Real* out) const {
    const int64_t n = weights.n;
    oracle::multiply(call, rows, sizes.tokens(), weights,
                     [=] KB_LAMBDA(int64_t row, int64_t column, Real sum) { out[row * n + column] = sum; });
  }

  void step(Real* z) const {
    measure_moments(z);
    layer_norm(z, call.in("g1"), call.in("b1"), narrow);
    project(narrow, w_qkv, wide);
    normalise_heads(wide);
    attend(wide, narrow);
    project(narrow, w_o, attended);

    const Sizes s = sizes;
    const Input b_up = call.in("b_up");
    const Input b_down = call.in("b_down");
    const Input x_in = call.in("x_in");
    Real* hidden = wide;
    const Real* attention = attended;
    layer_norm(z, call.in("g2"), call.in("b2"), narrow);
    oracle::multiply(call, narrow, s.tokens(), w_up, [=] KB_LAMBDA(int64_t row, int64_t column, Real sum) {
      hidden[row * kMlpRatio * s.width + column] = oracle::gelu_tanh(sum + Real(b_up[column]));
    });
    oracle::multiply(call, hidden, s.tokens(), w_down, [=] KB_LAMBDA(int64_t row, int64_t column, Real sum) {
      const int64_t i = row * s.width + column;
      z[i] +=
          Real(s.eps) * (Real(x_in[i]) - z[i] + attention[i] + sum + Real(b_down[column]) - Real(s.c) * z[i]);
    });
  }
};

}  // namespace

template <class Real>
void evaluate(const Call& call) {
  const Block<Real> block{call};
  Real* z = oracle::widen<Real>(call, call.in("x_in"), block.count);
  for (int step = 0; step < block.sizes.steps; ++step) block.step(z);
  const Output out = call.out("z");
  for_each(call, block.count, [=] KB_LAMBDA(int64_t i) { out.set(i, z[i]); });
}

Details measure_residual(const Call& call) {
  const Block<double> block{call};
  const Sizes sizes = block.sizes;
  const Input z = call.result("z");
  double* next = oracle::widen<double>(call, z, block.count);
  block.step(next);
  double* squares = call.scratch<double>(2 * sizes.tokens());
  for_each(call, sizes.tokens(), [=] KB_LAMBDA(int64_t token) {
    double moved = 0;
    double size = 0;
    for (int64_t i = token * sizes.width; i < (token + 1) * sizes.width; ++i) {
      moved += (next[i] - z[i]) * (next[i] - z[i]);
      size += z[i] * z[i];
    }
    squares[2 * token] = moved;
    squares[2 * token + 1] = size;
  });
  for_each(call, 2, [=] KB_LAMBDA(int64_t which) {
    for (int64_t token = 1; token < sizes.tokens(); ++token) squares[which] += squares[2 * token + which];
  });
  return {{"residual", std::sqrt(fetch(call, squares) / fetch(call, squares + 1))}};
}

template void evaluate<float>(const Call&);
template void evaluate<double>(const Call&);

}  // namespace kb::relax
