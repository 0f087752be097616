// What host code needs to know of sm_90a.
#pragma once

#include "core/device_info.h"
#include "core/text.h"

namespace kbench::hopper {

constexpr int kWarpgroupThreads = 128;
constexpr int kWarpgroupRows = 64;
constexpr int kMostSharedBytes = 227 << 10;   // for one block
constexpr int kSharedBytesPerSm = 228 << 10;  // of which the system takes 1 KiB for each block
constexpr int kSwizzleAlignment = 1024;

inline std::string why_unsupported(const DeviceInfo& device) {
  if (device.major == 9 && device.minor == 0) return {};
  return concat("needs a Hopper card (sm_90a), and this is sm_", device.major, device.minor);
}

}  // namespace kbench::hopper
