// Adds what artifacts declare to the families.
#pragma once

#include "base/json.h"
#include "loaders/declared.h"

namespace kbench {

// One built library or Python file, as the parent names it to its workers.
struct Artifact {
  std::string source;      // as the user wrote it
  std::string name;        // after the file
  std::string variant{};   // "+TILE=64" in a --define sweep
  std::string original{};  // the library
  std::string copy{};      // of that, private to this run
  std::string digest{};    // equal for the same code on any machine
  Details details{};
  Json python{};  // what the parent found out about a Python artifact; null for others

  // Only the parent has these.
  std::string defect{};     // why it cannot run
  bool is_excused = false;  // a variant may fail to compile where others of its source do not
  Names files{};            // of the user's, that it was compiled from
  std::string kernel{};     // the family that it belongs to, where that is known
  bool declares_family = false;

  // Implementations with different keys never share a Python process.
  std::string key() const { return python.is_null() ? source : source + variant; }
};

Json to_json(const Artifact& artifact);
Artifact artifact_from_json(const Json& json);

// With its implementations, of which the first is the baseline.
Family assemble(DeclaredFamily declared);

struct Additions {
  std::string kernel;
  Names impls;  // those to measure by default
  bool is_new_family = false;
};

using OpenArtifact = std::function<Exports(const Artifact&)>;

// `kernels` is --kernel, for an artifact that does not name its family. One that cannot be opened gets its
// `defect`, and a broken implementation where its family can be told. Throws UsageError.
std::vector<Additions> load_artifacts(std::vector<Artifact>& artifacts, const OpenArtifact& open,
                                      const Names& kernels, Families& families);

}  // namespace kbench
