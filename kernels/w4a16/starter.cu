// w4a16: out (M,N) = a * w^T, where w = (b - zero point) * scale, with one of each for every group of K.
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

// A warp for each output. Next steps: 16-byte loads, several tokens for each weight, and the tensor cores.
// The weights stay the same for a whole row, so a `bind` may repack them.
template <class T>
__global__ void multiply(const T* a, const uint8_t* b, const T* scales, const uint8_t* zeros, T* out,
                         int64_t n, int64_t k, int64_t group) {
  const int64_t token = blockIdx.x / n;
  const int64_t first = blockIdx.x % n * k;
  float sum = 0;
  for (int64_t i = threadIdx.x; i < k; i += 32) {
    // A byte has two levels, with the earlier in its low half.
    const int level = b[(first + i) / 2] >> (i % 2 * 4) & 15;
    const int64_t own = (first + i) / group;
    sum += float(a[token * k + i]) * float(level - zeros[own]) * float(scales[own]);
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  if (threadIdx.x == 0) out[blockIdx.x] = T(sum);
}

template <class T>
void launch_as(const kb::Call& call) {
  multiply<<<call.size("M") * call.size("N"), 32, 0, call.stream()>>>(
      call.tensor<T>("a"), static_cast<const uint8_t*>(call.tensor("b")), call.tensor<T>("scales"),
      call.tensor<uint8_t>("zeros"), call.tensor<T>("out"), call.size("N"), call.size("K"),
      call.size("group"));
}

// This is what is timed. It must only enqueue work, and only on call.stream().
void launch(const kb::Call& call) {
  if (call.choice("dtype") == "f16") return launch_as<kb::f16>(call);
  launch_as<kb::bf16>(call);
}

KBENCH_IMPLEMENTATION(.kernel = "w4a16", .launch = launch)
