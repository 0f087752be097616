#pragma once

#include "devices/host/host_device.h"

namespace kbench::testing {

// Moves the fake GPU's clock, as a kernel that ran for so long would.
void spend_us(double microseconds);

// Lets a test slow a side, or the whole GPU, down between two runs of one binary.
double slowdown(const char* variable);

// Host memory with a clock that only spend_us() moves, so that timings are exact.
class FakeDevice : public HostDevice {
 public:
  static constexpr size_t kL2Bytes = 64 << 10;
  static constexpr double kLaunchUs = 1;
  static constexpr double kBytesPerUs = 10'000;
  static constexpr double kCudaCoreFlopsPerUs = 1e5;
  static constexpr double kTensorCoreFlopsPerUs = 1e6;

  const DeviceInfo& info() const override { return card; }
  size_t free_bytes() override { return card.memory_bytes; }
  Buffer allocate(size_t bytes) override;
  std::unique_ptr<Region> record(const RegionShape& shape, const std::vector<Launch>& launches) override;
  void empty_cache() override { ++cache_sweeps; }
  std::vector<Launch> streaming_kernels(const Traffic& traffic) override;
  std::optional<PeakLoad> peak_load(Unit unit) override;
  Health health() override { return reported_health; }

  DeviceInfo card{"Fake GPU", true,       9,      0,     132,     size_t{1} << 30,
                  kL2Bytes,   "GPU-fake", "13.0", "1.0", "13.1.0"};
  Health reported_health;
  size_t bytes_allocated = 0;
  int cache_sweeps = 0;
  Unit latest_unit{};  // whose peak was asked for
};

}  // namespace kbench::testing
