// norm: out = (x - mean) / sqrt(variance + eps) * gain + bias, row by row. RMS norm has no mean and no bias.
// With a residual: residual += x, and then x = norm(residual), both in place.
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

__device__ float sum_warp(float value) {
  for (int lanes = 16; lanes > 0; lanes /= 2) value += __shfl_xor_sync(~0U, value, lanes);
  return value;
}

// A warp for each row, which it reads up to three times. Next steps: 16-byte loads, and keeping the row in
// registers.
template <class T>
__global__ void normalise(const T* x, const T* gain, const T* bias, T* residual, T* out, int64_t width,
                          float eps) {
  const int64_t first = blockIdx.x * width;
  const T* row = (residual == nullptr ? x : residual) + first;
  float sum = 0;
  for (int64_t i = threadIdx.x; i < width; i += 32) {
    if (residual != nullptr) residual[first + i] = T(float(residual[first + i]) + float(x[first + i]));
    sum += float(row[i]);
  }
  const float mean = bias == nullptr ? 0 : sum_warp(sum) / width;
  float squares = 0;
  for (int64_t i = threadIdx.x; i < width; i += 32)
    squares += (float(row[i]) - mean) * (float(row[i]) - mean);
  const float factor = rsqrtf(sum_warp(squares) / width + eps);
  for (int64_t i = threadIdx.x; i < width; i += 32)
    out[first + i] =
        T((float(row[i]) - mean) * factor * float(gain[i]) + (bias == nullptr ? 0 : float(bias[i])));
}

template <class T>
void launch_as(const kb::Call& call) {
  normalise<<<call.size("rows"), 32, 0, call.stream()>>>(
      call.tensor<T>("x"), call.tensor<T>("gain"), call.optional<T>("bias"), call.optional<T>("residual"),
      call.tensor<T>(call.has("out") ? "out" : "x"), call.size("width"), call.real("eps"));
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  if (call.choice("dtype") == "f32") return launch_as<float>(call);
  if (call.choice("dtype") == "f16") return launch_as<kb::f16>(call);
  launch_as<kb::bf16>(call);
}

KBENCH_IMPLEMENTATION(.kernel = "norm", .launch = launch)
