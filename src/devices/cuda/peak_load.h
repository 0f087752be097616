#pragma once

#include "harness/device.h"

namespace kbench {

// Device::peak_load, for a GPU: cuBLASLt's best large product on random data, or bare multiply-adds.
std::optional<PeakLoad> make_peak_load(Device& device, Unit unit);

}  // namespace kbench
