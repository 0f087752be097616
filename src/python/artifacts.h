// Artifacts that are Python files, installed modules or solution files.
#pragma once

#include "loaders/artifacts.h"
#include "python/host.h"

namespace kbench {

// In the parent: reads each of them, so that the whole run uses one text, and finds the problem that it
// solves, or its defect. `kernels` is --kernel. Throws UsageError.
void survey_python_artifacts(const std::string& python, const ArtifactOptions& options, const Json& problems,
                             const Names& kernels, std::vector<Artifact>& artifacts);

// Each Python file once for each combination of the --define values that it has constants for, unless it is a
// baseline. Throws UsageError for a name that nothing can use.
std::vector<Artifact> with_python_variants(const std::vector<Artifact>& artifacts,
                                           const ArtifactOptions& options, const Names& baselines);

Exports open_python_artifact(const PythonHost& python, const Artifact& artifact);

}  // namespace kbench
