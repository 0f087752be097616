#include "cuda/matrix_rate.h"

#include "cuda/matmul.h"
#include "harness/rounds.h"

namespace kbench {

double measure_matrix_rate(Device& device, DType dtype) {
  constexpr int64_t kSide = 8192;
  constexpr int64_t kCount = kSide * kSide;
  constexpr size_t kCandidates = 3;
  const Buffer operands = device.allocate(2 * kCount * size_of(dtype));
  const Buffer out = device.allocate(kCount * size_of(DType::bf16));
  const Buffer workspace = device.allocate(Matmul::kWorkspaceBytes);
  device.seed({operands.get(), dtype}, 2 * kCount, normal(1), 0);
  const MatmulOperands tensors{.a = operands.get(),
                               .b = operands.get() + kCount * size_of(dtype),
                               .out = out.get(),
                               .workspace = workspace.get(),
                               .stream = device.stream()};
  // A bound on every kernel, so it takes the fastest mode there is.
  Matmul matmul({.m = kSide, .n = kSide, .k = kSide, .in = dtype, .fast_accumulation = dtype == DType::e4m3});
  double best_us = HUGE_VAL;
  for (size_t candidate = 0; candidate < std::min(matmul.candidates(), kCandidates); ++candidate) {
    matmul.choose(candidate);
    const Launch launch = matmul.bind(tensors);
    launch();
    best_us =
        std::min(best_us, typical_us(device, *device.record(Timer::graph, {launch}, 1), Cache::warm, 3));
  }
  return 2.0 * kCount * kSide / best_us;
}

}  // namespace kbench
