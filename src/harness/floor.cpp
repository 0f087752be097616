#include "harness/floor.h"

#include "harness/rotation.h"
#include "harness/rounds.h"

namespace kbench {

double streaming_us(Device& device, size_t read_bytes, size_t written_bytes, const RegionShape& shape) {
  const int64_t copies = rotation_length(device.info(), shape.cache, read_bytes + written_bytes, shape.calls);
  const size_t source_bytes = round_up(read_bytes, 4096);
  const size_t stride = source_bytes + round_up(written_bytes, 4096);
  const Buffer memory = device.allocate(stride * copies);
  // Random bits, because moving zeros takes less power and so can run at higher clocks.
  device.seed({memory.get(), DType::f32}, static_cast<int64_t>(stride * copies / sizeof(float)),
              uniform(-1, 1), 0);

  std::vector<std::vector<Launch>> variants;
  for (int64_t copy = 0; copy < copies; ++copy) {
    std::byte* base = memory.get() + copy * stride;
    const auto kernels = device.streaming_kernels({base, read_bytes, base + source_bytes, written_bytes});
    variants.resize(kernels.size());
    for (size_t i = 0; i < kernels.size(); ++i) variants[i].push_back(kernels[i]);
  }
  const int runs = shape.timer == Timer::event ? 15 : 3;
  double best = HUGE_VAL;
  for (const std::vector<Launch>& launches : variants) {
    launches.front()();
    best = std::min(
        best, typical_us(device, *device.record(shape.timer, launches, shape.calls), shape.cache, runs));
  }
  return best;
}

Floor measure_floor(Device& device, const Problem& problem, const RegionShape& shape) {
  constexpr size_t kAlmostNothing = 16;
  const double memory_us = streaming_us(device, problem.bytes_read(), problem.bytes_written(), shape);
  const auto rate = problem.matrix_dtype ? device.matrix_rate(*problem.matrix_dtype) : std::nullopt;
  if (rate && problem.flops / *rate > memory_us) return {problem.flops / *rate, Bound::compute};
  const double launch_us = streaming_us(device, kAlmostNothing, kAlmostNothing, shape);
  return {memory_us, launch_us > memory_us / 2 ? Bound::launch : Bound::memory};
}

}  // namespace kbench
