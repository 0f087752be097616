#pragma once

#include "loaders/loader.h"

namespace kbench {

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

struct ArtifactNames {
  Names impls;
  Names baselines;
  Names taken;  // that an artifact must not get
};

// Compiles every variant of every source for sm_<capability>, several at once, and prints the compiler's
// messages. An artifact that is a baseline is built once, with the first value of each define. Python
// artifacts get only their names.
std::vector<Artifact> build_artifacts(const ArtifactOptions& options, const ArtifactNames& names,
                                      int capability);

}  // namespace kbench
