#pragma once

#include "core/family.h"
#include "core/json.h"
#include "harness/device.h"

namespace kbench {

struct WorkerContext {
  std::unique_ptr<Device> device;
  Families families;
  Settings settings;
  int devices_present = 1;
};

// The life of a worker process: opens what the parent's setup asks for, then runs case after case.
int serve_cases(const std::function<WorkerContext(const Json& setup)>& open);

}  // namespace kbench
