#include "harness/floor.h"

#include "base/stopwatch.h"
#include "harness/rotation.h"
#include "harness/rounds.h"

namespace kbench {

double streaming_us(Device& device, size_t read_bytes, size_t written_bytes, const RegionShape& shape,
                    Cache cache) {
  const int64_t copies = rotation_length(device.info(), cache, read_bytes + written_bytes, shape.calls);
  const size_t source_bytes = round_up(read_bytes, 4096);
  const size_t stride = source_bytes + round_up(written_bytes, 4096);
  const Buffer memory = device.allocate(stride * copies);
  // Random bits, because moving zeros takes less power and so can run at higher clocks.
  device.apply(Seeding{{memory.get(), DType::f32}, uniform(-1, 1)},
               static_cast<int64_t>(stride * copies / sizeof(float)));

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
    best = std::min(best, typical_us(device, *device.record(shape, launches), cache, runs));
  }
  return best;
}

Unit bounding_unit(const Problem& problem) {
  if (problem.unit.kind != Unit::Kind::unknown) return problem.unit;
  // Wider products can be built from bf16 ones, so only the narrowest unit that could serve is a true bound.
  int fewest_bits = 16;
  for (const TensorSpec& spec : problem.tensors) {
    if (spec.is_read() && spec.dtype != DType::boolean)
      fewest_bits = std::min(fewest_bits, format_of(spec.dtype).bits);
  }
  return tensor_cores(fewest_bits == 4 ? DType::e2m1 : fewest_bits == 8 ? DType::e4m3 : DType::bf16);
}

std::optional<PeakRate> PeakRate::for_problem(Device& device, const Problem& problem) {
  // With fewer FLOPs a byte than this, memory is the bound on every GPU.
  constexpr double kMinIntensity = 8;
  if (problem.flops <= 0) return std::nullopt;
  if (problem.unit.kind == Unit::Kind::unknown &&
      problem.flops < kMinIntensity * static_cast<double>(bytes_read(problem) + bytes_written(problem)))
    return std::nullopt;
  return of(device, bounding_unit(problem));
}

std::optional<PeakRate> PeakRate::of(Device& device, Unit unit) {
  auto peak = device.peak_load(unit);
  if (!peak) return std::nullopt;
  PeakRate rate;
  rate.peak_ = std::move(*peak);
  rate.peak_.launch();
  rate.region_ = device.record({}, {rate.peak_.launch});
  rate.region_->run();
  return rate;
}

double PeakRate::at_rest() const {
  return under([] { return 0; }, 0);
}

double PeakRate::under(const std::function<double()>& time_load, double usual_us) const {
  constexpr size_t kSamples = 7;
  constexpr double kMaxSeconds = 0.1;
  constexpr double kMaxSecondsAtLowClock = 1;
  constexpr double kNoise = 1.01;
  const Stopwatch clock;
  Samples times_us;
  bool has_usual_clock = false;
  do {
    has_usual_clock |= time_load() <= kNoise * usual_us;
    times_us.push_back(region_->run());
  } while (has_usual_clock ? times_us.size() < kSamples && clock.seconds() < kMaxSeconds
                           : clock.seconds() < kMaxSecondsAtLowClock);
  return peak_.flops / std::ranges::min(times_us);
}

Floor measure_floor(Device& device, const Problem& problem, const RegionShape& shape, Cache cache,
                    std::optional<double> flops_per_us) {
  constexpr size_t kAlmostNothing = 16;
  const double memory_us = streaming_us(device, bytes_read(problem), bytes_written(problem), shape, cache);
  if (flops_per_us && problem.flops / *flops_per_us > memory_us)
    return {problem.flops / *flops_per_us, Bound::compute};
  const double launch_us = streaming_us(device, kAlmostNothing, kAlmostNothing, shape, cache);
  return {memory_us, launch_us > memory_us / 2 ? Bound::launch : Bound::memory};
}

}  // namespace kbench
