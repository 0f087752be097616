#pragma once

#include "core/family.h"
#include "core/json.h"
#include "harness/device.h"

namespace kbench {

struct WorkerContext {
  std::unique_ptr<Device> device;
  // The parent can compile only once it knows the card, so what it built comes with the cases.
  std::function<Families(const Json& catalogue)> load_families;
  Settings settings;
  int devices_present = 1;
};

// The life of a worker process: opens what the parent's setup asks for, then runs case after case.
int serve_cases(const std::function<WorkerContext(const Json& setup)>& open);

}  // namespace kbench
