#pragma once

#include "harness/device.h"
#include "model/family.h"

namespace kbench {

// What a run is wired to. Tests put in their own families and a fake GPU.
struct Platform {
  Families families;
  std::function<int()> count_gpus;
  std::function<std::unique_ptr<Device>(int ordinal)> open_gpu;
};

// The built-in families, on this machine's GPUs.
Platform real_platform();

// The ordinal of --device cpu.
constexpr int kCpu = -1;

// Throws NoDevice.
std::unique_ptr<Device> open_device(const Platform& platform, int ordinal);

}  // namespace kbench
