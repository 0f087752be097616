// A transformer's fused step between layers: residual += x, then x = residual / rms(residual) * gain. It
// shows tensors that are updated in place, padded rows, and candidates for the tuner. Check and time it with:
// kbench --artifact this_file.cu
#include <kbench/kbench.h>

using kb::bf16;
using kb::DType;

kb::Problem describe(const kb::Call& call) {
  const int64_t rows = call.size("R"), width = call.size("D");
  const kb::Limit one_ulp{.ulps = 1, .rms_fraction = 1e-5, .rel_l2 = 4e-3};
  // x is a slice of a wider buffer. A write between its rows is caught.
  return {.tensors =
              {kb::state("x", DType::bf16, {rows, width}, {}, one_ulp).strided({width + call.size("pad"), 1}),
               kb::state("residual", DType::bf16, {rows, width}),
               kb::weight("gain", DType::bf16, {width}, kb::normal(1, 0.1))},
          .flops = 5.0 * rows * width};
}

// The definition. Its views are row-major whatever the strides, and in() keeps the old values of state.
void oracle(const kb::Call& call) {
  const int64_t width = call.size("D");
  const double eps = call.real("eps");
  const kb::Input x = call.in("x"), residual = call.in("residual"), gain = call.in("gain");
  const kb::Output new_x = call.out("x"), new_residual = call.out("residual");
  kb::for_each(call, call.size("R"), [=] KB_LAMBDA(int64_t row) {
    const auto sum = [&](int64_t i) { return kb::round_to(DType::bf16, float(residual[i] + x[i])); };
    double squares = 0;
    for (int64_t i = row * width; i < (row + 1) * width; ++i) squares += sum(i) * sum(i);
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      new_residual.set(i, sum(i));
      new_x.set(i, sum(i) / sqrt(squares / width + eps) * gain[i % width]);
    }
  });
}

// A block for each row.
__global__ void add_and_normalise(bf16* x, int64_t pitch, bf16* residual, const bf16* gain, int width,
                                  float eps) {
  __shared__ float warp_sums[32];
  x += blockIdx.x * pitch;
  residual += int64_t{blockIdx.x} * width;
  float squares = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const bf16 sum = bf16(float(residual[i]) + float(x[i]));
    residual[i] = sum;
    squares += float(sum) * float(sum);
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0U, squares, lanes);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = squares;
  __syncthreads();
  squares = 0;
  for (unsigned warp = 0; warp < blockDim.x / 32; ++warp) squares += warp_sums[warp];
  const float factor = rsqrtf(squares / width + eps);
  for (int i = threadIdx.x; i < width; i += blockDim.x)
    x[i] = bf16(float(residual[i]) * factor * float(gain[i]));
}

// The outer function runs once for each copy of the tensors, untimed. The inner one is timed.
kb::Bind with_threads(int threads) {
  return [threads](const kb::Call& call) -> kb::Launch {
    return [threads, stream = call.stream(), x = call.tensor<bf16>("x"), pitch = call.stride("x", 0),
            residual = call.tensor<bf16>("residual"), gain = call.tensor<bf16>("gain"), rows = call.size("R"),
            width = call.size("D"), eps = call.real("eps")] {
      add_and_normalise<<<rows, threads, 0, stream>>>(x, pitch, residual, gain, width, eps);
    };
  };
}

// Once a row: kbench times the candidates, and the row's details name the winner.
kb::Plan plan(const kb::Call& call) {
  const int threads = call.fastest(std::vector{128, 256, 512, 1024}, with_threads);
  return {with_threads(threads), {{"threads", threads}}};
}

constexpr const char* kShapes = R"([
  {"name": "tiny", "modes": "smoke", "R": 3, "D": 100, "pad": 28},
  {"name": "prefill", "modes": "headline full", "R": 1024, "D": 4096, "pad": 64}])";

// The first implementation is the baseline.
KBENCH_FAMILY(.name = "residual_norm", .dims = "R D pad=0 eps=1e-6", .shapes = kShapes, .describe = describe,
              .oracle = oracle,
              .implementations = {{.name = "one_warp", .bind = with_threads(32)},
                                  {.name = "tuned", .plan = plan}})
