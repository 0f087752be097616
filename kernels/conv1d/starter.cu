// conv1d: out[b,t,c] = silu(bias[c] + sum over i of w[c,i] * history[b,t+i,c]), where history is the state
// (B,C,K-1, oldest first) followed by x (B,S,C). The new state is history's last K-1 steps.
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

using kb::bf16;

struct Arguments {
  int64_t batch, steps, channels, taps;
  int64_t head;  // the width of q and of k, or 0 when the output is not split
  bool silu;
  const bf16 *x, *w, *bias, *state;
  bf16 *new_state, *q, *k, *rest;
};

// A thread walks one channel through time, so its state is safe to update in place.
// Next steps: split time across threads, and take several channels a thread.
__global__ void conv1d(Arguments a) {
  const int64_t lane = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (lane >= a.batch * a.channels) return;
  const int64_t c = lane % a.channels;
  const int64_t kept = a.taps - 1;
  bf16* out = c < a.head ? a.q + c : c < 2 * a.head ? a.k + c - a.head : a.rest + c - 2 * a.head;
  const int64_t out_width = c < 2 * a.head ? a.head : a.channels - 2 * a.head;
  float window[4] = {};
  for (int i = 0; i < kept && a.state != nullptr; ++i) window[i] = a.state[lane * kept + i];
  for (int64_t t = 0; t < a.steps; ++t) {
    const int64_t row = lane / a.channels * a.steps + t;
    window[kept] = a.x[row * a.channels + c];
    float total = a.bias == nullptr ? 0.0F : float(a.bias[c]);
    for (int i = 0; i < a.taps; ++i) total += float(a.w[c * a.taps + i]) * window[i];
    out[row * out_width] = bf16(a.silu ? total / (1 + expf(-total)) : total);
    for (int i = 0; i < kept; ++i) window[i] = window[i + 1];
  }
  for (int i = 0; i < kept && a.new_state != nullptr; ++i) a.new_state[lane * kept + i] = bf16(window[i]);
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  const bool split = call.has("q");
  const Arguments a{call.size("B"),
                    call.size("S"),
                    call.size("C"),
                    call.size("K"),
                    split ? call.extent("q", 2) : 0,
                    call.flag("silu"),
                    call.tensor<bf16>("x"),
                    call.tensor<bf16>("w"),
                    call.optional<bf16>("bias"),
                    call.optional<bf16>("state"),
                    call.optional<bf16>(call.has("new_state") ? "new_state" : "state"),
                    call.optional<bf16>("q"),
                    call.optional<bf16>("k"),
                    call.tensor<bf16>(split ? "v" : "out")};
  conv1d<<<(a.batch * a.channels + 127) / 128, 128, 0, call.stream()>>>(a);
}

KBENCH_IMPLEMENTATION(.kernel = "conv1d", .launch = launch)
