// The loop of mma.sync that gives the compute floor on Ampere, Ada and GeForce GPUs.
#include "devices/cuda/peak_kernels.h"
#include "gpu/gpu_test.h"
#include "harness/rounds.h"

namespace kbench::testing {
namespace {

using PeakRates = GpuTest;

// A loop that fell short of this would give a floor that a real kernel could beat.
TEST_F(PeakRates, EachNarrowerOperandAboutDoublesTheRateOfMma) {
  const Buffer sink = gpu().allocate(sizeof(uint32_t));
  const auto flops_per_us = [&](int bits) {
    const auto run = [&] {
      return gpu::mma_at_peak(bits, gpu().info().multiprocessors, sink.get(), gpu().stream());
    };
    const double flops = run();
    return flops / typical_us(gpu(), *gpu().record({}, {run}), Cache::warm, 5);
  };
  EXPECT_GT(flops_per_us(16), 1.7 * flops_per_us(32));
  EXPECT_GT(flops_per_us(8), 1.7 * flops_per_us(16));
}

}  // namespace
}  // namespace kbench::testing
