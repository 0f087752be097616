#pragma once

#include "harness/device.h"

namespace kbench {

// These throw NoDevice, saying what is missing and what to do about it.
int count_gpus();
std::unique_ptr<Device> open_gpu(int ordinal);

// The CUDA runtime that kbench was built with, as "13.0". Needs no driver.
std::string cuda_runtime_version();

}  // namespace kbench
