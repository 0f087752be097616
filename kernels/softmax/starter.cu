// softmax: out = softmax(x) or log_softmax(x), row by row. `causal` masks the places after row % width.
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

// A warp for each row, which it reads three times. Next steps: 16-byte loads, and keeping the row in
// registers.
template <class T>
__global__ void softmax(const T* x, T* out, int64_t width, bool log, bool causal) {
  x += blockIdx.x * width;
  out += blockIdx.x * width;
  const int64_t seen = causal ? blockIdx.x % width + 1 : width;
  float top = -INFINITY;
  for (int64_t i = threadIdx.x; i < seen; i += 32) top = fmaxf(top, float(x[i]));
  for (int lanes = 16; lanes > 0; lanes /= 2) top = fmaxf(top, __shfl_xor_sync(~0U, top, lanes));
  float sum = 0;
  for (int64_t i = threadIdx.x; i < seen; i += 32) sum += expf(float(x[i]) - top);
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  for (int64_t i = threadIdx.x; i < width; i += 32) {
    const float below = i < seen ? float(x[i]) - top : -INFINITY;
    out[i] = T(log ? below - logf(sum) : expf(below) / sum);
  }
}

template <class T>
void launch_as(const kb::Call& call) {
  softmax<<<call.size("rows"), 32, 0, call.stream()>>>(call.tensor<T>("x"), call.tensor<T>("out"),
                                                       call.size("width"), call.choice("kind") == "log",
                                                       call.flag("causal"));
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  if (call.choice("dtype") == "f32") return launch_as<float>(call);
  if (call.choice("dtype") == "f16") return launch_as<kb::f16>(call);
  launch_as<kb::bf16>(call);
}

KBENCH_IMPLEMENTATION(.kernel = "softmax", .launch = launch)
