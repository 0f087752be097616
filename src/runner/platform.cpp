#include "runner/platform.h"

#include "devices/cuda/cuda_device.h"
#include "devices/host/host_device.h"
#include "runner/families.h"

namespace kbench {

Platform real_platform() { return {built_in_families(), count_gpus, open_gpu}; }

std::unique_ptr<Device> open_device(const Platform& platform, int ordinal) {
  return ordinal == kCpu ? std::make_unique<HostDevice>() : platform.open_gpu(ordinal);
}

}  // namespace kbench
