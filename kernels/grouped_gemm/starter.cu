// grouped_gemm: expert e multiplies the rows of a from offsets[e] to offsets[e + 1] by b[e]^T.
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

// A warp for each output. Next steps: tiles in shared memory that stay within one expert, and the tensor
// cores. Only e4m3 has scales: one for each row of a and 128 of K, and one for each 128x128 square of b.
template <class T>
__global__ void multiply(const T* a, const T* b, const int* offsets, const float* a_scales,
                         const float* b_scales, kb::bf16* out, int64_t n, int64_t k) {
  const int64_t row = blockIdx.x / n;
  const int64_t column = blockIdx.x % n;
  int64_t expert = 0;
  while (offsets[expert + 1] <= row) ++expert;
  const int64_t blocks = (k + 127) / 128;
  const int64_t of_b = (expert * ((n + 127) / 128) + column / 128) * blocks;
  float sum = 0;
  for (int64_t i = threadIdx.x; i < k; i += 32) {
    const float scale = a_scales == nullptr ? 1 : a_scales[row * blocks + i / 128] * b_scales[of_b + i / 128];
    sum += float(a[row * k + i]) * float(b[(expert * n + column) * k + i]) * scale;
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  if (threadIdx.x == 0) out[blockIdx.x] = kb::bf16(sum);
}

template <class T>
void launch_as(const kb::Call& call) {
  multiply<<<call.extent("out", 0) * call.size("N"), 32, 0, call.stream()>>>(
      call.tensor<T>("a"), call.tensor<T>("b"), call.tensor<int>("offsets"), call.optional<float>("a_scales"),
      call.optional<float>("b_scales"), call.tensor<kb::bf16>("out"), call.size("N"), call.size("K"));
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  if (call.choice("dtype") == "e4m3") return launch_as<kb::e4m3>(call);
  launch_as<kb::bf16>(call);
}

KBENCH_IMPLEMENTATION(.kernel = "grouped_gemm", .launch = launch)
