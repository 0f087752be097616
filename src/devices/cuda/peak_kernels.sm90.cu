#include "devices/cuda/peak_kernels.h"

#include "kbench/cuda_check.h"
#include "tile/wgmma.cuh"

namespace kbench::gpu {
namespace {

using namespace kb;

constexpr int kWarpgroups = 2;
constexpr int kColumns = 256;
constexpr int kSteps = 1500;

template <class Operand>
__global__ void __launch_bounds__(kWarpgroups* hopper::kWarpgroupThreads, 1)
    wgmma_kernel(float* never_written) {
  __shared__ __align__(1024) uint32_t zeros[kColumns * kTileRowBytes / 4];
  for (int i = threadIdx.x; i < kColumns * kTileRowBytes / 4; i += blockDim.x) zeros[i] = 0;
  asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
  __syncthreads();
  const auto tile = static_cast<uint32_t>(__cvta_generic_to_shared(zeros));
  float accumulators[kColumns / 2] = {};
#pragma unroll 1
  for (int step = 0; step < kSteps; ++step) {
    hopper::start_wgmma<Operand, kColumns>(accumulators, tile, tile, true);
    hopper::wait_for_wgmma<1>();
  }
  hopper::wait_for_wgmma<0>();
  hopper::pin<kColumns / 2>(accumulators);
  if (accumulators[0] != 0) *never_written = accumulators[0];
}

}  // namespace

double wgmma_at_peak(int operand_bits, int multiprocessors, Stream stream) {
  const auto kernel = operand_bits == 8    ? wgmma_kernel<e4m3>
                      : operand_bits == 16 ? wgmma_kernel<bf16>
                                           : wgmma_kernel<float>;
  kernel<<<multiprocessors, kWarpgroups * hopper::kWarpgroupThreads, 0, stream>>>(nullptr);
  check(cudaGetLastError(), "launching the WGMMA loop");
  const int depth = kTileRowBytes * 8 / operand_bits;
  return 2.0 * multiprocessors * kWarpgroups * kSteps * hopper::kWarpgroupRows * kColumns * depth;
}

}  // namespace kbench::gpu
