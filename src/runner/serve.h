#pragma once

#include "python/host.h"
#include "runner/platform.h"

namespace kbench {

// The life of a worker, which is Python's if it has callbacks. Returns its exit status.
int serve_as_worker(const Platform& platform, const std::optional<PythonHost::Callbacks>& callbacks);

}  // namespace kbench
