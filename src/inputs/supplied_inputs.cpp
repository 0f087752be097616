#include "tensors/supplied_inputs.h"

namespace kbench {

SuppliedInputs::SuppliedInputs(const Names& paths, const Names& mappings) {
  if (paths.empty() && !mappings.empty()) throw UsageError("--map needs --inputs");
  for (const std::string& path : paths) {
    with_context(path, [&] {
      for (const auto& entry : parse_safetensors(files_.emplace_back(path).bytes())) {
        if (!tensors_.insert(entry).second)
          throw UsageError("tensor '", printable(entry.first), "' is in an earlier file too");
      }
    });
  }
  for (const std::string& mapping : mappings) {
    const size_t equals = mapping.find('=');
    if (equals == std::string::npos)
      throw UsageError("--map ", printable(mapping), ": expected INPUT=NAME_IN_FILE");
    const std::string stored = mapping.substr(equals + 1);
    if (!tensors_.contains(stored)) {
      Names known;
      for (const auto& entry : tensors_) known.push_back(printable(entry.first, 200));
      throw UsageError("--map ", printable(mapping), ": ", unknown_name("tensor", stored, known));
    }
    if (!stored_as_.emplace(mapping.substr(0, equals), stored).second)
      throw UsageError("--map names ", mapping.substr(0, equals), " twice");
  }
}

std::optional<std::string_view> SuppliedInputs::find(const TensorSpec& spec) const {
  const bool is_mapped = stored_as_.contains(spec.name);
  const auto found = tensors_.find(is_mapped ? stored_as_.at(spec.name) : spec.name);
  if (!spec.is_read() || found == tensors_.end()) return std::nullopt;
  const auto& [name, tensor] = *found;
  const std::string which =
      concat("tensor '", printable(name), "'", is_mapped ? concat(" (for ", spec.name, ")") : "");
  if (tensor.dtype != stored_name(spec.dtype)) {
    throw UsageError(which, " is ", printable(tensor.dtype), ", and must be ", stored_name(spec.dtype));
  }
  const bool is_scalar = tensor.extents.empty() && spec.count() == 1;
  if (tensor.extents != spec.extents && !is_scalar) {
    const bool is_reversed = tensor.extents == Extents(spec.extents.rbegin(), spec.extents.rend());
    throw UsageError(which, " has extents ", printable(extents_text(tensor.extents)), ", and must have ",
                     extents_text(spec.extents), is_reversed ? ": transpose it" : "");
  }
  return tensor.bytes;
}

Names SuppliedInputs::supplied_for(const Problem& problem) const {
  Names names;
  for (const TensorSpec& spec : problem.tensors) {
    if (find(spec)) names.push_back(spec.name);
  }
  return names;
}

void SuppliedInputs::require_mapped_from(const Names& input_names) const {
  for (const auto& [name, stored] : stored_as_) {
    if (!contains(input_names, name)) throw UsageError("--map: ", unknown_name("input", name, input_names));
  }
}

}  // namespace kbench
