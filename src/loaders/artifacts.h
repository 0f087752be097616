#pragma once

#include "loaders/loader.h"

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

enum class ArtifactKind { cuda_source, library, python_file, python_module, solution };

// One value of --artifact.
struct ArtifactPath {
  ArtifactKind kind;
  std::string file;      // or module
  std::string function;  // after a colon, for Python

  bool is_python() const { return kind >= ArtifactKind::python_file; }
};

// Throws UsageError.
ArtifactPath parse_artifact_path(const ArtifactOptions& options, const std::string& text);

// Throws UsageError for what can be refused without compiling.
void check_artifact_options(const ArtifactOptions& options);

// Compiles every variant of every source for sm_<capability>, several at once, and prints the compiler's
// messages. An artifact named in `baselines` is built once, with the first value of each define.
// `taken` are names that an artifact must not get. Python artifacts get only their names.
std::vector<Artifact> build_artifacts(const ArtifactOptions& options, const Names& baselines,
                                      const Names& taken, int capability);

}  // namespace kbench
