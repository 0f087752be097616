#pragma once

#include "plugin/loader.h"

namespace kbench {

constexpr size_t kMostVariants = 256;

// The flags that bring users' kernels.
struct ArtifactOptions {
  Names paths;
  std::string backend;
  Names defines;
  Names nvcc_flags;

  // The same, as words for a command line.
  Names flags() const;
};

// Throws UsageError for what can be refused without compiling.
void check_artifact_options(const ArtifactOptions& options);

// Compiles every variant of every source for sm_<capability>, several at once, and prints the compiler's
// messages. An artifact named in `baselines` is built once, with the first value of each define.
// `taken` are names that an artifact must not get.
std::vector<Artifact> build_artifacts(const ArtifactOptions& options, const Names& baselines,
                                      const Names& taken, int capability);

}  // namespace kbench
