#pragma once

#include "cli/options.h"
#include "runner/platform.h"
#include "python/host.h"

namespace kbench {

// The families as a run sees them: with its problems and artifacts, and on its kind of device.
struct Catalogue {
  Families families;
  std::vector<Artifact> artifacts;
  Json problems;
  Names kernels;  // --kernel, or else the artifacts' families
};

// In the parent: compiles for `device` what the options bring. Its families can be planned with, but not run.
Catalogue build_catalogue(const Platform& platform, const RunOptions& options, const DeviceInfo& device);

// In a worker: the same families, from what the parent built.
Json describe_catalogue(const Catalogue& catalogue);
Families load_catalogue(const Platform& platform, const Json& description, bool on_cpu, Interpreter& python);

}  // namespace kbench
