// The K largest of each row, largest first, as a router of experts needs them. Equal scores make the indices
// ambiguous, so it shows a comparison of the family's own.
// Check and time it with: kbench --artifact this_file.cu
#include <kbench/kbench.h>

using kb::bf16;
using kb::DType;

kb::Problem describe(const kb::Call& call) {
  const int64_t rows = call.size("R"), width = call.size("D"), k = call.size("K");
  if (k > width) throw kb::UsageError("K must be at most D");
  return {.tensors = {kb::input("x", DType::bf16, {rows, width}),
                      kb::output("values", DType::bf16, {rows, k}),
                      kb::output("indices", DType::i32, {rows, k}, {.own_comparison = true})}};
}

// Takes the first of equal scores.
void oracle(const kb::Call& call) {
  const int64_t width = call.size("D"), k = call.size("K");
  const kb::Input x = call.in("x");
  const kb::Output values = call.out("values"), indices = call.out("indices");
  kb::for_each(call, call.size("R") * width, [=] KB_LAMBDA(int64_t i) {
    const int64_t first = i - i % width;
    int64_t rank = 0;
    for (int64_t j = first; j < first + width; ++j) rank += x[j] > x[i] || (x[j] == x[i] && j < i) ? 1 : 0;
    if (rank >= k) return;
    values.set(i / width * k + rank, x[i]);
    indices.set(i / width * k + rank, i - first);
  });
}

// Runs on the host. Any index is right that points at the expected value and is not used twice.
void compare(const kb::Call& call) {
  const int64_t width = call.size("D"), k = call.size("K");
  const kb::Input x = call.in("x"), indices = call.result("indices"), values = call.expected("values");
  for (int64_t i = 0; i < call.size("R") * k; ++i) {
    const int64_t row = i / k, index = indices.integer(i);
    if (index < 0 || index >= width || x[row * width + index] != values[i])
      throw kb::CheckFailure("indices[", row, ",", i % k, "] is ", index, ", where x is not ", values[i]);
    for (int64_t earlier = row * k; earlier < i; ++earlier) {
      if (indices.integer(earlier) == index)
        throw kb::CheckFailure("row ", row, " has index ", index, " twice");
    }
  }
}

// Orders as the scores do, and takes the last of equal ones.
__device__ uint64_t key_of(float score, int index) {
  const uint32_t bits = __float_as_uint(score);
  return uint64_t{score < 0 ? ~bits : bits | 0x80000000U} << 32 | index;
}

// kLanes threads for each row. Each of K passes finds the largest key below the last one.
template <int kLanes>
__global__ void select_largest(const bf16* x, bf16* values, int* indices, int rows, int width, int k) {
  const int64_t thread = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t row = min(thread / kLanes, int64_t{rows - 1});
  uint64_t taken = UINT64_MAX;
  for (int rank = 0; rank < k; ++rank) {
    uint64_t best = 0;
    for (int i = thread % kLanes; i < width; i += kLanes) {
      if (const uint64_t key = key_of(x[row * width + i], i); key < taken) best = max(best, key);
    }
    for (int lanes = kLanes / 2; lanes > 0; lanes /= 2) best = max(best, __shfl_xor_sync(~0U, best, lanes));
    taken = best;
    if (thread != row * kLanes) continue;
    indices[row * k + rank] = int(best);
    values[row * k + rank] = x[row * width + int(best)];
  }
}

// This is what is timed. It must only enqueue work, and only on call.stream().
template <int kLanes>
void launch(const kb::Call& call) {
  select_largest<kLanes><<<kb::ceil_div(call.size("R") * kLanes, 128), 128, 0, call.stream()>>>(
      call.tensor<bf16>("x"), call.tensor<bf16>("values"), call.tensor<int>("indices"), call.size("R"),
      call.size("D"), call.size("K"));
}

constexpr const char* kShapes = R"([
  {"name": "tiny", "modes": "smoke", "R": 3, "D": 50, "K": 4},
  {"name": "router", "modes": "headline full", "R": 4096, "D": 256, "K": 8}])";

// The first implementation is the baseline.
KBENCH_FAMILY(.name = "topk", .dims = "R D K", .shapes = kShapes, .describe = describe, .oracle = oracle,
              .compare = compare,
              .implementations = {{.name = "thread_a_row", .launch = launch<1>},
                                  {.name = "warp_a_row", .launch = launch<32>}})
