// Decoding with 4-bit weights: out (N) = ((w (N,K) - 8) * scales) x (K), with a scale for each 128 of a row.
// It shows a packed dtype, and which unit does the FLOPs. Check and time it with: kbench --artifact
// this_file.cu
#include <kbench/kbench.h>

using kb::DType;
using kb::f16;

constexpr int kGroup = 128;
constexpr int kZeroPoint = 8;

kb::Problem describe(const kb::Call& call) {
  const int64_t n = call.size("N"), k = call.size("K");
  if (k % kGroup != 0) throw kb::UsageError("K must be a multiple of ", kGroup);
  // Extents count elements, although w holds two in each byte.
  return {.tensors = {kb::weight("w", DType::u4, {n, k}, kb::integers(0, 16)),
                      kb::weight("scales", DType::f16, {n, k / kGroup}, kb::uniform(0.002, 0.006)),
                      kb::input("x", DType::f16, {k}),
                      kb::output("out", DType::f16, {n}, {.ulps = 1, .rms_fraction = 1e-4, .rel_l2 = 1e-3})},
          .flops = 2.0 * n * k,
          .unit = kb::cuda_cores(DType::f16)};
}

// The definition. A view unpacks w.
void oracle(const kb::Call& call) {
  const int64_t k = call.size("K");
  const kb::Input w = call.in("w"), scales = call.in("scales"), x = call.in("x");
  const kb::Output out = call.out("out");
  kb::for_each(call, call.size("N"), [=] KB_LAMBDA(int64_t row) {
    double sum = 0;
    for (int64_t i = 0; i < k; ++i)
      sum += (w[row * k + i] - kZeroPoint) * scales[(row * k + i) / kGroup] * x[i];
    out.set(row, sum);
  });
}

// A warp for each row. A lane takes a Word of weights at a time, the earliest in its lowest bits.
template <class Word>
__global__ void gemv(const Word* w, const f16* scales, const f16* x, f16* out, int n, int k) {
  constexpr int kPerWord = 2 * sizeof(Word);
  const int64_t row = (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) / 32;
  if (row >= n) return;
  float sum = 0;
  for (int first = threadIdx.x % 32 * kPerWord; first < k; first += 32 * kPerWord) {
    const Word word = w[(row * k + first) / kPerWord];
    float part = 0;
#pragma unroll
    for (int i = 0; i < kPerWord; ++i)
      part += float(int(word >> 4 * i & 15) - kZeroPoint) * float(x[first + i]);
    sum += part * float(scales[(row * k + first) / kGroup]);
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  if (threadIdx.x % 32 == 0) out[row] = f16(sum);
}

// This is what is timed. It must only enqueue work, and only on call.stream().
template <class Word>
void launch(const kb::Call& call) {
  const auto* w = reinterpret_cast<const Word*>(call.tensor<kb::u4x2>("w"));
  gemv<<<kb::ceil_div(call.size("N"), 4), 128, 0, call.stream()>>>(
      w, call.tensor<f16>("scales"), call.tensor<f16>("x"), call.tensor<f16>("out"), call.size("N"),
      call.size("K"));
}

constexpr const char* kShapes = R"([
  {"name": "tiny", "modes": "smoke", "N": 5, "K": 256},
  {"name": "llama3_8b_down", "modes": "headline full", "N": 4096, "K": 14336}])";

// The first implementation is the baseline.
KBENCH_FAMILY(.name = "int4_gemv", .dims = "N K", .shapes = kShapes, .describe = describe, .oracle = oracle,
              .implementations = {{.name = "by_byte", .launch = launch<uint8_t>},
                                  {.name = "by_word", .launch = launch<uint32_t>}})
