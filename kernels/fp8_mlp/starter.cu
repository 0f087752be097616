// fp8_mlp: hidden = e4m3(gelu_tanh(x * w_up^T * s_x * s_up + b_up) / s_hidden), saturating at 448
//          out    = bf16(hidden * w_down^T * s_hidden * s_down + b_down)
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

using kb::bf16;
using kb::e4m3;

// A warp for each output. `s_out` is set in the first layer only. Next step: tensor cores.
template <class Out>
__global__ void layer(const e4m3* in, const e4m3* w, const bf16* bias, const float* s_in, const float* s_w,
                      const float* s_out, Out* out, int64_t m, int64_t n, int64_t k) {
  const int64_t index = (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) / 32;
  if (index >= m * n) return;
  float sum = 0;
  for (int64_t i = threadIdx.x % 32; i < k; i += 32)
    sum += float(in[index / n * k + i]) * float(w[index % n * k + i]);
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  float v = sum * *s_in * *s_w + float(bias[index % n]);
  if (s_out != nullptr) v = v / (1 + expf(-1.59576912F * (v + 0.044715F * v * v * v))) / *s_out;
  if (threadIdx.x % 32 == 0) out[index] = Out(v);
}

// Scratch for the hidden layer. It holds garbage when a call starts.
size_t workspace_bytes(const kb::Call& call) { return call.size("M") * call.size("H"); }

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  const int64_t m = call.size("M"), k = call.size("K"), h = call.size("H"), n = call.size("N");
  const auto scale = [&](const char* name) { return call.tensor<float>(name); };
  e4m3* hidden = call.workspace<e4m3>();
  layer<<<(m * h + 7) / 8, 256, 0, call.stream()>>>(call.tensor<e4m3>("x"), call.tensor<e4m3>("w_up"),
                                                    call.tensor<bf16>("b_up"), scale("s_x"), scale("s_up"),
                                                    scale("s_hidden"), hidden, m, h, k);
  layer<<<(m * n + 7) / 8, 256, 0, call.stream()>>>(
      hidden, call.tensor<e4m3>("w_down"), call.tensor<bf16>("b_down"), scale("s_hidden"), scale("s_down"),
      nullptr, call.tensor<bf16>("out"), m, n, h);
}

KBENCH_IMPLEMENTATION(.kernel = "fp8_mlp", .launch = launch, .workspace_bytes = workspace_bytes)
