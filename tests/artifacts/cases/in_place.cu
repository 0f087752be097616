// Right. total += x, then x = total / rms(total), both in place, as a model's residual norm is.
// One call is within the limit. Rounding differs from the oracle's, and adds up over repeated calls.
#include <kbench/plugin.h>

using kb::bf16;

kb::Problem describe(const kb::Call& call) {
  const std::vector<int64_t> extents{call.size("R"), call.size("D")};
  const kb::Limit limit{.ulps = 3, .rms_fraction = 1e-2, .rel_l2 = 1e-2};
  return {.tensors = {kb::declare<bf16>(KBENCH_STATE, "x", extents, {}, limit),
                      kb::declare<bf16>(KBENCH_STATE, "total", extents, {}, limit)}};
}

template <class Stored, class Real>
void evaluate(const kb::Call& call) {
  const int64_t width = call.size("D");
  Stored *x = call.tensor<Stored>("x"), *total = call.tensor<Stored>("total");
  kb::for_each(call, call.size("R"), [=] KB_LAMBDA(int64_t row) {
    Real squares = 0;
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      total[i] = Stored(Real(total[i]) + Real(x[i]));
      squares += Real(total[i]) * Real(total[i]);
    }
    for (int64_t i = row * width; i < (row + 1) * width; ++i)
      x[i] = Stored(Real(total[i]) / sqrt(squares / width));
  });
}

KBENCH_FAMILY(.name = "add_norm", .dims = "R D",
              .shapes = R"([{"name": "s", "modes": "headline", "R": 512, "D": 256}])", .describe = describe,
              .oracle = evaluate<double, double>, .oracle_fp32 = evaluate<float, float>,
              .implementations = {{.name = "plain", .launch = evaluate<bf16, float>}})
