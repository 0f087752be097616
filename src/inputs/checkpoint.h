#pragma once

#include "inputs/safetensors.h"

namespace kbench {

// The tensors of some safetensors files, and of the shards that index files name. A shard is opened only when
// one of its tensors is asked for. Everything here throws UsageError.
class Checkpoint {
 public:
  explicit Checkpoint(const Names& paths);
  // The same one for each row of a run, since a large header is slow to parse.
  static std::shared_ptr<const Checkpoint> shared(const Names& paths);

  bool has(const std::string& name) const { return file_of_.contains(name); }
  Names names() const;
  const StoredTensor& at(const std::string& name) const;

 private:
  struct File {
    MappedFile mapped;
    StoredTensors tensors;
  };

  const File& open(const std::string& path) const;
  void add(const std::string& name, const std::string& path);

  std::map<std::string, std::string> file_of_;
  mutable std::map<std::string, File> files_;
};

}  // namespace kbench
