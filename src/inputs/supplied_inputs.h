#pragma once

#include "inputs/checkpoint.h"

namespace kbench {

// The tensors of --inputs, under the names that --map gives them. Everything here throws UsageError.
class SuppliedInputs {
 public:
  SuppliedInputs(const Names& paths, const Names& mappings);

  // The row-major bytes that take the place of seeded values, if there are any. They last as long as this
  // does.
  std::optional<std::string_view> find(const TensorSpec& spec) const;
  // The inputs of `problem` that are supplied.
  Names supplied_for(const Problem& problem) const;
  std::string digest_of_all() const;
  // Every mapping must be of one of these.
  void require_mapped_from(const Names& input_names) const;

 private:
  struct Mapping {
    std::string stored;
    bool casts = false;
    bool transposes = false;
  };

  Mapping parse_mapping(std::string text) const;
  static std::string convert(const StoredTensor& tensor, const Mapping& mapping, const TensorSpec& spec);

  std::shared_ptr<const Checkpoint> checkpoint_;
  std::map<std::string, Mapping> mappings_;
  mutable std::map<Names, std::string> converted_;
};

}  // namespace kbench
