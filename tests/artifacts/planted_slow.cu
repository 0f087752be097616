// An f32 GEGLU that is slow for one reason, chosen by --define CAUSE=name. R * D must be a multiple of 8192.
#include <kbench/kbench.h>

#ifndef CAUSE
#define CAUSE none
#endif

namespace {

enum class Cause { none, uncoalesced, bank_conflicts, spills, few_blocks, shared_memory, rereads };
constexpr Cause kCause = Cause::CAUSE;
constexpr int kThreads = 256;
constexpr int kWarp = 32;

struct Job {
  const float* x;
  float* out;
  unsigned count;
  unsigned width;
  unsigned zero;  // that the compiler cannot see through

  __device__ float result(unsigned index) const {
    const float* first = x + index / width * width + index;
    return first[0] * normcdff(first[0]) * first[width];
  }
};

__device__ float through_one_bank(float value) {
  __shared__ volatile float rows[kThreads][kWarp];
  for (int column = 0; column < 8; ++column) {
    rows[threadIdx.x][column] = value;
    value = rows[threadIdx.x][column];
  }
  return value;
}

__device__ float through_local_memory(float value, unsigned zero) {
  float copies[64];
  for (unsigned i = 0; i < 64; ++i) copies[i ^ zero] = value;
  return copies[threadIdx.x & zero];
}

__global__ void compute(Job job) {
  for (unsigned index = blockIdx.x * kThreads + threadIdx.x; index < job.count;
       index += gridDim.x * kThreads) {
    const unsigned own = kCause == Cause::uncoalesced
                             ? index / 1024 * 1024 + index % kWarp * kWarp + index / kWarp % kWarp
                             : index;
    float value = job.result(own);
    if constexpr (kCause == Cause::bank_conflicts) value = through_one_bank(value);
    if constexpr (kCause == Cause::spills) value = through_local_memory(value, job.zero);
    job.out[own] = value;
  }
}

void launch(const kb::Call& call) {
  constexpr int kHoggedBytes = 96 << 10;
  const Job job{call.tensor<float>("x"), call.tensor<float>("out"),
                static_cast<unsigned>(call.size("R") * call.size("D")), static_cast<unsigned>(call.size("D")),
                0};
  cudaFuncSetAttribute(compute, cudaFuncAttributeMaxDynamicSharedMemorySize, kHoggedBytes);
  for (int pass = 0; pass < (kCause == Cause::rereads ? 6 : 1); ++pass) {
    compute<<<kCause == Cause::few_blocks ? 8 : job.count / kThreads, kThreads,
              kCause == Cause::shared_memory ? kHoggedBytes : 0, call.stream()>>>(job);
  }
}

}  // namespace

KBENCH_IMPLEMENTATION(.kernel = "geglu", .launch = launch)
