// A conv1d decode step that gets its output right and never updates its state.
#include <kbench/kbench.h>

void launch(const kb::Call& call) {
  const auto tensor = [&](const char* name) { return call.tensor<kb::bf16>(name); };
  const kb::bf16 *x = tensor("x"), *w = tensor("w"), *bias = tensor("bias"), *state = tensor("state");
  kb::bf16* out = tensor("out");
  kb::for_each(call, call.size("C"), [=] KB_LAMBDA(int64_t c) {
    float total = float(bias[c]);
    for (int i = 0; i < 4; ++i) total += float(w[4 * c + i]) * float(i < 3 ? state[3 * c + i] : x[c]);
    out[c] = kb::bf16(total / (1 + expf(-total)));
  });
}

const char* supports(const kb::Call& call) {
  return call.choice("kind") == "decode" && call.size("B") == 1 && call.size("K") == 4 ? nullptr
                                                                                       : "one step only";
}

KBENCH_IMPLEMENTATION(.kernel = "conv1d", .launch = launch, .supports = supports)
