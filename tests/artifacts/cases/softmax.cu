// Two softmaxes for --device cpu, which checks `oracle_fp32` against `oracle`.
//   masked=false: fragile. In fp32 no maximum is subtracted, so it overflows from x = 89 on.
//   masked=true:  right. A causal log-softmax, whose masked places are -inf on both sides.
#include <kbench/kbench.h>

kb::Problem describe(const kb::Call& call) {
  const std::vector<int64_t> extents{call.size("R"), call.size("D")};
  return {.tensors = {kb::input("x", kb::DType::f32, extents),
                      kb::output("out", kb::DType::f32, extents,
                                 {.relative = 1e-3, .rms_fraction = 1e-3, .rel_l2 = 1e-3})}};
}

template <class Real>
void evaluate(const kb::Call& call) {
  const int64_t width = call.size("D");
  const bool masked = call.flag("masked");
  const kb::Input all = call.in("x");
  const kb::Output outs = call.out("out");
  kb::for_each(call, call.size("R"), [=] KB_LAMBDA(int64_t row) {
    const auto x = [&](int64_t i) { return Real(all[row * width + i]); };
    const int64_t seen = masked && row + 1 < width ? row + 1 : width;
    Real top = x(0), total = 0;
    for (int64_t i = 0; i < seen; ++i) top = fmax(top, x(i));
    if (sizeof(Real) == 4 && !masked) top = 0;
    for (int64_t i = 0; i < seen; ++i) total += exp(x(i) - top);
    for (int64_t i = 0; i < width; ++i)
      outs.set(row * width + i, !masked    ? exp(x(i) - top) / total
                                : i < seen ? x(i) - top - log(total)
                                           : -INFINITY);
  });
}

// A family needs an implementation, but --device cpu runs only its oracles.
void never_called(const kb::Call& /*call*/) {}

KBENCH_FAMILY(.name = "softmax", .dims = "R D masked=false",
              .shapes = R"([{"name": "plain", "modes": "headline", "R": 8, "D": 256},
                            {"name": "masked", "modes": "headline", "R": 8, "D": 256, "masked": true}])",
              .describe = describe, .oracle = evaluate<double>, .oracle_fp32 = evaluate<float>,
              .implementations = {{.name = "plain", .launch = never_called}})
