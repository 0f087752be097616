#pragma once

#include "core/family.h"
#include "core/json.h"

namespace kbench {

// One built library, as the parent names it to its workers.
struct Artifact {
  std::string source;   // as the user wrote it
  std::string name;     // after the file
  std::string variant;  // "+TILE=64" in a --define sweep
  std::string library;  // empty for a variant that did not compile
  Details details;
};

Json to_json(const std::vector<Artifact>& artifacts);
std::vector<Artifact> artifacts_from_json(const Json& json);

struct Additions {
  std::string kernel;
  Names impls;  // those to measure by default
};

// Loads the artifacts, and adds their families and implementations to `families`. `kernels` is --kernel,
// for an artifact that does not name its family. Throws UsageError.
std::vector<Additions> load_artifacts(const std::vector<Artifact>& artifacts, const Names& kernels,
                                      Families& families);

}  // namespace kbench
