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
  FencedBuffer allocate_fenced(size_t bytes) override;
  void fill(void* destination, uint8_t byte, size_t bytes) override;
  void copy(void* destination, const void* source, size_t bytes) override;
  void replicate(Strided destination, const void* source, size_t bytes) override;
  std::optional<Difference> find_difference(Strided copies, const void* original, size_t bytes) override;

  void apply(const Seeding& seeding, int64_t count) override { for_each_index(count, seeding); }
  void apply(const Conversion& conversion, int64_t count) override { for_each_index(count, conversion); }
  void apply(const Distortion& distortion, int64_t count) override { for_each_index(count, distortion); }
  void apply(const StridedCopy& strided_copy, int64_t count) override { for_each_index(count, strided_copy); }
  ErrorTally compare(const Comparison& comparison) override { return tally_on_host(comparison); }

  std::unique_ptr<Region> record(const RegionShape& shape, const std::vector<Launch>& launches) override;
  void empty_cache() override;
  std::vector<Launch> streaming_kernels(const Traffic& traffic) override;

 private:
  template <class Operation>
  static void for_each_index(int64_t count, const Operation& operation) {
    for (int64_t index = 0; index < count; ++index) operation(index);
  }

  DeviceInfo info_;
  std::vector<uint64_t> evictor_;
};

}  // namespace kbench
