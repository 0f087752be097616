#pragma once

#include <optional>

#include "core/family.h"
#include "tensors/safetensors.h"

namespace kbench {

// The tensors of --inputs, under the names that --map gives them. Everything here throws UsageError.
class SuppliedInputs {
 public:
  SuppliedInputs(const Names& paths, const Names& mappings);

  // The bytes that take the place of seeded values, if there are any.
  std::optional<std::string_view> find(const TensorSpec& spec) const;
  // The inputs of `problem` that are supplied.
  Names supplied_for(const Problem& problem) const;
  // Every mapping must be of one of these.
  void require_mapped_from(const Names& input_names) const;

 private:
  std::vector<MappedFile> files_;
  StoredTensors tensors_;
  std::map<std::string, std::string> stored_as_;
};

}  // namespace kbench
