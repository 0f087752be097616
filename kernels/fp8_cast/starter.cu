// fp8_cast, for each token's groups of 128 channels:
//   quant: amax = max(max|x|, amax_floor), q = e4m3(x * (448 / amax)), scale = amax / 448
//   back:  out = bf16(q * scale)
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

constexpr int kGroup = 128;

// A block for each group, doing whichever directions have their tensors.
// Next steps: 16-byte loads, and shuffles in place of shared memory.
__global__ void cast(const kb::bf16* x, kb::e4m3* q, float* scales, kb::bf16* out, int64_t width,
                     float amax_floor) {
  __shared__ float magnitudes[kGroup];
  const int64_t groups = (width + kGroup - 1) / kGroup;
  const int64_t channel = blockIdx.x % groups * kGroup + threadIdx.x;
  const int64_t index = blockIdx.x / groups * width + channel;
  const bool inside = channel < width;
  if (x != nullptr) {
    const float value = inside ? float(x[index]) : 0;
    magnitudes[threadIdx.x] = fabsf(value);
    __syncthreads();
    float amax = amax_floor;
    for (const float magnitude : magnitudes) amax = fmaxf(amax, magnitude);
    if (inside) q[index] = kb::e4m3(value * (448 / amax));
    if (threadIdx.x == 0) scales[blockIdx.x] = amax / 448;
    __syncthreads();
  }
  if (out != nullptr && inside) out[index] = kb::bf16(float(q[index]) * scales[blockIdx.x]);
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  cast<<<call.size("T") * call.extent("scales", 1), kGroup, 0, call.stream()>>>(
      call.optional<kb::bf16>("x"), call.tensor<kb::e4m3>("q"), call.tensor<float>("scales"),
      call.optional<kb::bf16>("out"), call.size("H"), call.real("amax_floor"));
}

KBENCH_IMPLEMENTATION(.kernel = "fp8_cast", .launch = launch)
