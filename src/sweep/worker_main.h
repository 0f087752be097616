#pragma once

#include "base/json.h"
#include "harness/device.h"
#include "model/family.h"

namespace kbench {

struct WorkerContext {
  std::unique_ptr<Device> device;
  // The parent can compile only once it knows the GPU, so what it built comes with the cases.
  std::function<Families(const Json& catalogue)> load_families;
  Settings settings;
  int devices_present = 1;
  // Whether a new worker would be slow to get where this one is.
  bool is_dear_to_replace = false;
  Details details{};  // for each of its rows
  std::function<void()> after_row = [] {};
};

// Any thread of a worker may call this.
void tell_parent(const Json& message);

// The life of a worker process: opens what the parent's setup asks for, then runs case after case.
int serve_cases(const std::function<WorkerContext(const Json& setup)>& open);

}  // namespace kbench
