// A whole new operation, named rmsnorm: out (R,D) = x / sqrt(mean(x^2) + eps) * gain, row by row.
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

using kb::bf16;
using kb::DType;

// The tensors, the values that they are seeded with, how close is right, and the work.
kb::Problem describe(const kb::Call& call) {
  const int64_t rows = call.size("R"), width = call.size("D");
  return {.tensors = {kb::input("x", DType::bf16, {rows, width}),
                      kb::weight("gain", DType::bf16, {width}, kb::normal(1, 0.1)),
                      kb::output("out", DType::bf16, {rows, width},
                                 {.ulps = 1, .rms_fraction = 1e-5, .rel_l2 = 4e-3})},
          .flops = 4.0 * rows * width};
}

// The definition. It reads and writes any dtype through views, on the GPU or the CPU.
template <class Real>
void oracle(const kb::Call& call) {
  const int64_t width = call.size("D");
  const Real eps = call.real("eps");
  const kb::Input x = call.in("x"), gain = call.in("gain");
  const kb::Output out = call.out("out");
  kb::for_each(call, call.size("R"), [=] KB_LAMBDA(int64_t row) {
    Real squares = 0;
    for (int64_t i = row * width; i < (row + 1) * width; ++i) squares += Real(x[i]) * Real(x[i]);
    for (int64_t i = 0; i < width; ++i)
      out.set(row * width + i, Real(x[row * width + i]) / sqrt(squares / width + eps) * Real(gain[i]));
  });
}

// A block for each row.
__global__ void normalise(const bf16* x, const bf16* gain, bf16* out, int64_t width, float eps) {
  __shared__ float warp_sums[32];
  x += blockIdx.x * width;
  out += blockIdx.x * width;
  float squares = 0;
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x) squares += float(x[i]) * float(x[i]);
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0U, squares, lanes);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = squares;
  __syncthreads();
  squares = 0;
  for (unsigned warp = 0; warp < blockDim.x / 32; ++warp) squares += warp_sums[warp];
  const float factor = rsqrtf(squares / width + eps);
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x)
    out[i] = bf16(float(x[i]) * factor * float(gain[i]));
}

// This is what is timed. It must only enqueue work, and only on call.stream().
template <int kThreads>
void launch(const kb::Call& call) {
  normalise<<<call.size("R"), kThreads, 0, call.stream()>>>(call.tensor<bf16>("x"), call.tensor<bf16>("gain"),
                                                            call.tensor<bf16>("out"), call.size("D"),
                                                            call.real("eps"));
}

constexpr const char* kShapes = R"([
  {"name": "tiny", "modes": "smoke", "R": 3, "D": 100},
  {"name": "decode", "modes": "headline full", "R": 16, "D": 4096},
  {"name": "prefill", "modes": "headline full", "R": 8192, "D": 4096},
  {"name": "odd", "modes": "edge", "R": 1, "D": 1001}])";

// The first implementation is the baseline.
KBENCH_FAMILY(.name = "rmsnorm", .dims = "R D eps=1e-6", .shapes = kShapes, .describe = describe,
              .oracle = oracle<double>, .oracle_fp32 = oracle<float>,
              .implementations = {{.name = "one_warp", .launch = launch<32>},
                                  {.name = "eight_warps", .launch = launch<256>}})
