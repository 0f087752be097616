// The rows of kbench.bench and its kind, which run in their caller's own process.
#pragma once

#include "python/host.h"
#include "runner/platform.h"

namespace kbench {

// `request` is as _live.py writes it. Throws UsageError or NoDevice.
Result run_live(const Json& request, const PythonHost& python, const Platform& platform);

// The keywords that a request may have, which are the names of flags.
Names live_keywords();

}  // namespace kbench
