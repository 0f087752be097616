#pragma once

#include "devices/cuda/optional_library.h"
#include "harness/device.h"

namespace kbench {

// Reads a GPU's clocks, power and company. It changes nothing, and without NVML it reports nothing.
class Nvml {
 public:
  explicit Nvml(const std::string& uuid);

  std::string driver_version() const;
  Health health() const;

 private:
  OptionalLibrary library_{"libnvidia-ml.so.1"};
  void* card_ = nullptr;
};

// The throttling causes that a user can act on, among NVML's clock event reasons.
Names throttle_causes(uint64_t reasons);

}  // namespace kbench
