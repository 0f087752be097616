// Right. total += x, then x = total / rms(total), both in place, as a model's residual norm is.
// One call is within the limit. Rounding differs from the oracle's, and adds up over repeated calls.
#include <kbench/kbench.h>

using kb::bf16;

kb::Problem describe(const kb::Call& call) {
  const kb::Extents extents{call.size("R"), call.size("D")};
  const kb::Limit limit{.ulps = 3, .rms_fraction = 1e-2, .rel_l2 = 1e-2};
  return {.tensors = {kb::state("x", kb::DType::bf16, extents, {}, limit),
                      kb::state("total", kb::DType::bf16, extents, {}, limit)}};
}

template <class Real>
void oracle(const kb::Call& call) {
  const int64_t width = call.size("D");
  const kb::Input x = call.in("x"), total = call.in("total");
  const kb::Output new_x = call.out("x"), new_total = call.out("total");
  kb::for_each(call, call.size("R"), [=] KB_LAMBDA(int64_t row) {
    Real squares = 0;
    for (int64_t i = row * width; i < (row + 1) * width; ++i)
      squares += Real(total[i] + x[i]) * Real(total[i] + x[i]);
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      new_total.set(i, Real(total[i] + x[i]));
      new_x.set(i, Real(total[i] + x[i]) / sqrt(squares / width));
    }
  });
}

void launch(const kb::Call& call) {
  const int64_t width = call.size("D");
  bf16 *x = call.tensor<bf16>("x"), *total = call.tensor<bf16>("total");
  kb::for_each(call, call.size("R"), [=] KB_LAMBDA(int64_t row) {
    float squares = 0;
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      total[i] = bf16(float(total[i]) + float(x[i]));
      squares += float(total[i]) * float(total[i]);
    }
    for (int64_t i = row * width; i < (row + 1) * width; ++i)
      x[i] = bf16(float(total[i]) / sqrtf(squares / width));
  });
}

KBENCH_FAMILY(.name = "add_norm", .dims = "R D",
              .shapes = R"([{"name": "s", "modes": "headline", "R": 512, "D": 256}])", .describe = describe,
              .oracle = oracle<double>, .oracle_fp32 = oracle<float>,
              .implementations = {{.name = "plain", .launch = launch}})
