#pragma once

#include "harness/device.h"

namespace kbench {

// The CPU as a Device, for --device cpu. Every timer is the host clock.
class HostDevice : public Device {
 public:
  HostDevice();

  const DeviceInfo& info() const override { return info_; }
  Stream stream() const override { return nullptr; }
  void synchronize() override {}

  size_t free_bytes() override;
  Buffer allocate(size_t bytes) override;
  void fill(void* destination, uint8_t byte, size_t bytes) override;
  void copy(void* destination, const void* source, size_t bytes) override;
  void replicate(Strided destination, const void* source, size_t bytes) override;
  std::optional<Difference> find_difference(Strided copies, const void* original, size_t bytes) override;

  void seed(Output tensor, int64_t count, const Distribution& distribution, uint64_t seed) override;
  void convert(Output destination, Input source, int64_t count) override {
    convert_on_host(destination, source, count);
  }
  ErrorTally compare(const Comparison& comparison) override { return tally_on_host(comparison); }

  std::unique_ptr<Region> record(Timer timer, const std::vector<Launch>& launches, int64_t calls) override;
  void empty_cache() override;
  std::vector<Launch> streaming_kernels(const Traffic& traffic) override;

 private:
  DeviceInfo info_;
  std::vector<uint64_t> evictor_;
};

}  // namespace kbench
