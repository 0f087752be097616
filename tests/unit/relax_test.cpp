#include "relax/family.h"

#include <numeric>

#include "support/rows.h"

namespace kbench::testing {
namespace {

enum class Flaw { none, bf16_operands, not_causal, no_head_norm, half_the_steps };

using Rows = std::vector<Samples>;

// The block written apart from the oracle, for one sequence, so that each checks the other.
struct PlainBlock {
  const Call& call;
  Flaw flaw;
  relax::Sizes sizes = relax::sizes_of(call.dims());

  double operand(double value) const {
    return flaw == Flaw::bf16_operands ? round_to(DType::bf16, value) : value;
  }

  Samples linear(const Samples& x, const char* weights, size_t outputs, const char* bias = "") const {
    const Input w = call.in(weights);
    const Input b = call.in(bias);
    Samples y(outputs);
    for (size_t o = 0; o < outputs; ++o) {
      for (size_t i = 0; i < x.size(); ++i) y[o] += operand(x[i]) * operand(w[o * x.size() + i]);
      if (b) y[o] += b[o];
    }
    return y;
  }

  static void scale_to_unit_rms(double* values, int count, double eps) {
    const double rms = std::sqrt(std::inner_product(values, values + count, values, 0.0) / count + eps);
    for (int i = 0; i < count; ++i) values[i] /= rms;
  }

  Samples layer_norm(Samples x, const char* gain, const char* bias) const {
    const double center = mean(x);
    for (double& value : x) value -= center;
    scale_to_unit_rms(x.data(), sizes.width, 1e-5);
    for (int i = 0; i < sizes.width; ++i) x[i] = x[i] * call.in(gain)[i] + call.in(bias)[i];
    return x;
  }

  Samples attend(const Rows& qkv, int t) const {
    const int c = sizes.width;
    const int d = sizes.head_size();
    Samples mixed(c);
    for (int head = 0; head < c; head += d) {
      double total = 0;
      for (int s = 0; s < (flaw == Flaw::not_causal ? sizes.length : t + 1); ++s) {
        const double* q = &qkv[t][head];
        const double share = std::exp(std::inner_product(q, q + d, &qkv[s][c + head], 0.0) / std::sqrt(d));
        total += share;
        for (int i = head; i < head + d; ++i) mixed[i] += share * qkv[s][2 * c + i];
      }
      for (int i = head; i < head + d; ++i) mixed[i] /= total;
    }
    return linear(mixed, "w_o", c);
  }

  void step(Rows& z, const Rows& x_in) const {
    const int c = sizes.width;
    Rows qkv;
    for (const Samples& row : z) {
      qkv.push_back(linear(layer_norm(row, "g1", "b1"), "w_qkv", 3 * c));
      for (int head = 0; head < 2 * c && flaw != Flaw::no_head_norm; head += sizes.head_size()) {
        scale_to_unit_rms(&qkv.back()[head], sizes.head_size(), 1e-6);
      }
    }
    for (int t = 0; t < sizes.length; ++t) {
      Samples hidden = linear(layer_norm(z[t], "g2", "b2"), "w_up", 4 * c, "b_up");
      for (double& v : hidden) v *= 0.5 * (1 + std::tanh(std::sqrt(2 / M_PI) * (v + 0.044715 * v * v * v)));
      const Samples mlp = linear(hidden, "w_down", c, "b_down");
      const Samples attention = attend(qkv, t);
      for (int i = 0; i < c; ++i)
        z[t][i] += sizes.eps * (x_in[t][i] - z[t][i] + attention[i] + mlp[i] - sizes.c * z[t][i]);
    }
  }

  void run() const {
    const int count = sizes.length * sizes.width;
    Rows x_in(sizes.length);
    for (int i = 0; i < count; ++i) x_in[i / sizes.width].push_back(call.in("x_in")[i]);
    Rows z = x_in;
    for (int i = 0; i < (flaw == Flaw::half_the_steps ? sizes.steps / 2 : sizes.steps); ++i) step(z, x_in);
    for (int i = 0; i < count; ++i) call.out("z").set(i, z[i / sizes.width][i % sizes.width]);
  }
};

Row check_flaw(Flaw flaw, const std::string& precision,
               const std::string& dims = "B=1 T=6 C=64 heads=2 steps=3") {
  return check_host_kernel(
      built_in("relax"), dims, [=](const Call& e) { PlainBlock{e, flaw}.run(); }, precision);
}

TEST(Relax, LimitsPassRightKernelsOfTheirPrecision) {
  EXPECT_TRUE(is_ok(check_flaw(Flaw::none, "fp32")));
  EXPECT_TRUE(is_ok(check_flaw(Flaw::none, "fp32", "B=1 T=1 C=64 heads=1 steps=5 eps=0.05 c=2")));
  EXPECT_TRUE(is_wrong(check_flaw(Flaw::bf16_operands, "fp32"), "z"));
  const Row row = check_flaw(Flaw::bf16_operands, "bf16");
  EXPECT_TRUE(is_ok(row));
  EXPECT_TRUE(mentions(join(row.warnings, ""), "precisions differ"));
}

TEST(Relax, EvenTheBf16LimitFailsSubtlyWrongAttention) {
  EXPECT_TRUE(is_wrong(check_flaw(Flaw::not_causal, "bf16"), "z"));
  EXPECT_TRUE(is_wrong(check_flaw(Flaw::no_head_norm, "bf16"), "z"));
}

TEST(Relax, TheFewStepCheckCatchesWhatTheFixedPointForgives) {
  const std::string dims = "B=1 T=2 C=32 heads=1 steps=150";
  EXPECT_TRUE(is_wrong(check_flaw(Flaw::half_the_steps, "bf16", dims), "in the 3-step check"));
  EXPECT_LT(check_flaw(Flaw::none, "fp32", dims).details.real("residual"), 1e-7);
  EXPECT_GT(check_flaw(Flaw::none, "fp32").details.real("residual"), 1e-2);
}

}  // namespace
}  // namespace kbench::testing
