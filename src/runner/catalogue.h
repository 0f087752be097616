#pragma once

#include "python/host.h"
#include "runner/platform.h"
#include "runner/run_options.h"

namespace kbench {

// The families as a run sees them: with its problems and artifacts, and on its kind of device.
struct Catalogue {
  Families families;
  std::vector<Artifact> artifacts;
  Json problems;
  Names kernels;  // --kernel, or else the artifacts' families
  Names notes{};  // of files that were skipped
};

// In the parent: compiles for `device` what the options bring. Its families can be planned with, but not run.
Catalogue build_catalogue(const Platform& platform, const RunOptions& options, const DeviceInfo& device);

// Throws UsageError where a broken artifact leaves nothing to run. In a batch it costs only its own rows.
void require_usable_artifacts(const Catalogue& catalogue);
// The defects of those that have no rows to say so, since nothing tells their family.
Names defects_without_rows(const Catalogue& catalogue);

// The user's files that went into it.
Names files_of(const Catalogue& catalogue);

// The kernel and its baseline, or all that `best` may race.
std::vector<const Implementation*> sides_of(const Case& spec, const Catalogue& catalogue);

// What a worker needs for the rows that use no Python.
Json describe_native_part(const Catalogue& catalogue);
// What one needs for the rows of one family that use these artifacts.
Json describe_part(const Catalogue& catalogue, const std::string& kernel, const Names& artifacts);
// In a worker: the families of such a part.
Families load_catalogue(const Platform& platform, const Json& description, bool on_cpu,
                        const PythonHost& python);

}  // namespace kbench
