// relax: from z = x_in, `steps` times, z += eps * (x_in - z + attention(LN1 z) + mlp(LN2 z) - c * z).
// A thread for each output of each operation, so it is slow. Next steps: cuBLASLt (it is linked), then
// fusion. Check and time it with: kbench --artifact this_file.cu --mode smoke
#include <kbench/kbench.h>

void layer_norm(const kb::Call& call, const float* z, const float* gain, const float* bias, float* out) {
  const int64_t c = call.size("C");
  kb::for_each(call, call.size("B") * call.size("T"), [=] KB_LAMBDA(int64_t token) {
    const float* row = z + token * c;
    float mean = 0, variance = 0;
    for (int i = 0; i < c; ++i) mean += row[i] / c;
    for (int i = 0; i < c; ++i) variance += (row[i] - mean) * (row[i] - mean) / c;
    for (int i = 0; i < c; ++i)
      out[token * c + i] = (row[i] - mean) / sqrtf(variance + 1e-5F) * gain[i] + bias[i];
  });
}

// out = in * weights^T + bias, where `bias` may be null.
void linear(const kb::Call& call, const float* in, const char* weights, const float* bias, bool gelu,
            float* out) {
  const float* w = call.tensor<float>(weights);
  const int64_t n = call.extent(weights, 0), k = call.extent(weights, 1);
  kb::for_each(call, call.size("B") * call.size("T") * n, [=] KB_LAMBDA(int64_t index) {
    float v = bias == nullptr ? 0 : bias[index % n];
    for (int64_t i = 0; i < k; ++i) v += in[index / n * k + i] * w[index % n * k + i];
    out[index] = gelu ? v / (1 + expf(-1.59576912F * (v + 0.044715F * v * v * v))) : v;
  });
}

// Causal, with q and k RMS-normalised per head, which also keeps the exponentials small.
void attend(const kb::Call& call, const float* qkv, float* out) {
  const int64_t length = call.size("T"), c = call.size("C"), d = c / call.size("heads");
  kb::for_each(call, call.size("B") * length * c, [=] KB_LAMBDA(int64_t index) {
    const int64_t token = index / c, head = index % c / d * d;
    const float* q = qkv + token * 3 * c + head;
    float total = 0, mixed = 0;
    for (int64_t earlier = token - token % length; earlier <= token; ++earlier) {
      const float* k = qkv + (earlier * 3 + 1) * c + head;
      float qk = 0, qq = 0, kk = 0;
      for (int i = 0; i < d; ++i) qk += q[i] * k[i], qq += q[i] * q[i], kk += k[i] * k[i];
      const float share = expf(qk / sqrtf((qq / d + 1e-6F) * (kk / d + 1e-6F) * d));
      total += share;
      mixed += share * k[c + index % d];
    }
    out[index] = mixed / total;
  });
}

size_t workspace_bytes(const kb::Call& call) {
  return 6 * sizeof(float) * call.size("B") * call.size("T") * call.size("C");
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  const auto tensor = [&](const char* name) { return call.tensor<float>(name); };
  const int64_t count = call.size("B") * call.size("T") * call.size("C");
  const float eps = call.real("eps"), c = call.real("c");
  float *z = tensor("z"), *x_in = tensor("x_in");
  float *narrow = call.workspace<float>(), *attention = narrow + count, *wide = attention + count;
  kb::for_each(call, count, [=] KB_LAMBDA(int64_t i) { z[i] = x_in[i]; });
  for (int step = 0; step < call.size("steps"); ++step) {
    layer_norm(call, z, tensor("g1"), tensor("b1"), narrow);
    linear(call, narrow, "w_qkv", nullptr, false, wide);
    attend(call, wide, narrow);
    linear(call, narrow, "w_o", nullptr, false, attention);
    layer_norm(call, z, tensor("g2"), tensor("b2"), narrow);
    linear(call, narrow, "w_up", tensor("b_up"), true, wide);
    linear(call, wide, "w_down", tensor("b_down"), false, narrow);
    kb::for_each(call, count, [=] KB_LAMBDA(int64_t i) {
      z[i] += eps * (x_in[i] - z[i] + attention[i] + narrow[i] - c * z[i]);
    });
  }
}

// Declare "bf16" for the bf16 tolerances and baseline.
KBENCH_IMPLEMENTATION(.kernel = "relax", .launch = launch, .workspace_bytes = workspace_bytes,
                      .precision = "fp32")
