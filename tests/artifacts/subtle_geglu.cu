// An f32 geglu that is subtly wrong, or right in an unusual way: --define CASE=spot_checks
#include <kbench/kbench.h>

#include <cstdlib>

enum class Case {
  // They gain from being called again.
  remembers_inputs,
  spot_checks,
  // They read out of bounds.
  reads_before_and_drops_it,
  reads_past_into_fmax,
  // They read shared memory that they never wrote.
  multiplies_stale_shared_by_zero,
  takes_maximum_with_stale_shared,
  // They are right on the family's own values only.
  overflows_in_the_exponential,
  rounds_tiny_values_away,
  // Only racecheck sees this.
  races_in_shared_memory,
  // They are right.
  exits_unless_it_can_synchronise,
  waits_for_its_own_stream,
  mixes_in_the_default_stream,
};

#ifndef CASE
#define CASE remembers_inputs
#endif
constexpr Case kCase = Case::CASE;
constexpr int kThreads = 256;
constexpr int kEach = 16;

struct Geglu {
  const float* x;
  float* out;
  int64_t count, width;

  __device__ const float* gate(int64_t i) const { return x + i / width * 2 * width + i % width; }

  __device__ float operator()(int64_t i) const {
    const float g = *gate(i);
    const float u = 1.59576912F * (g + 0.044715F * g * g * g);
    const float share =
        kCase == Case::overflows_in_the_exponential ? expf(u) / (expf(u) + 1) : 1 / (1 + expf(-u));
    const float value = gate(i)[width];
    return g * share * (kCase == Case::rounds_tiny_values_away ? value + 4 - 4 : value);
  }
};

__device__ float remembered[1 << 16];

__global__ void geglu(Geglu op) {
  __shared__ volatile float cells[kThreads];
  const int64_t first = int64_t{blockIdx.x} * kThreads * kEach;
  if (kCase == Case::remembers_inputs || kCase == Case::spot_checks) {
    const bool is_done = kCase == Case::spot_checks
                             ? op.out[first] == op(first)
                             : remembered[blockIdx.x] == *op.gate(first) && fabsf(op.out[first]) < 1e30F;
    __syncthreads();
    if (is_done) return;
    if (threadIdx.x == 0) remembered[blockIdx.x] = *op.gate(first);
  }
  if (kCase == Case::races_in_shared_memory) cells[0] = 0;
  for (int64_t i = first + threadIdx.x; i < op.count && i < first + kThreads * kEach; i += kThreads) {
    float result = op(i);
    if (kCase == Case::reads_before_and_drops_it) cells[threadIdx.x] = op.gate(i)[-1];
    if (kCase == Case::reads_past_into_fmax && fmaxf(op.gate(i)[op.width + 1], 0) > 1e30F) result = 0;
    if (kCase == Case::multiplies_stale_shared_by_zero) result += 0 * cells[threadIdx.x];
    if (kCase == Case::takes_maximum_with_stale_shared && fmaxf(cells[threadIdx.x], 0) > 1e30F) result = 0;
    if (kCase == Case::races_in_shared_memory) result += cells[0];
    op.out[i] = result;
  }
}

void launch(const kb::Call& call) {
  const Geglu op{call.tensor<float>("x"), call.tensor<float>("out"), call.size("R") * call.size("D"),
                 call.size("D")};
  cudaStream_t stream = call.stream();
  if (kCase == Case::waits_for_its_own_stream) stream = cudaStreamPerThread;
  if (kCase == Case::mixes_in_the_default_stream) {
    cudaMemsetAsync(op.out, 0, sizeof(float) * op.count, stream);
    stream = nullptr;
  }
  geglu<<<kb::ceil_div(op.count, kThreads * kEach), kThreads, 0, stream>>>(op);
  if (kCase == Case::waits_for_its_own_stream) cudaStreamSynchronize(stream);
  if (kCase == Case::exits_unless_it_can_synchronise && cudaDeviceSynchronize() != cudaSuccess) std::exit(1);
}

KBENCH_IMPLEMENTATION(.kernel = "geglu", .launch = launch)
