#pragma once

#include "harness/device.h"
#include "model/family.h"

namespace kbench {

// What the command line is wired to. Tests put in their own families and a fake card.
struct Platform {
  Families families;
  std::function<int()> count_gpus;
  std::function<std::unique_ptr<Device>(int ordinal)> open_gpu;
};

// Returns the exit status.
int run_cli(const Names& command, const Platform& platform);

}  // namespace kbench
