#include "inputs/supplied_inputs.h"

#include "base/errors.h"
#include "kbench/views.h"
#include "model/tensor.h"

namespace kbench {
namespace {

Extents transposed(Extents extents) {
  if (extents.size() >= 2) std::swap(extents[extents.size() - 2], extents.back());
  return extents;
}

void require_fit(const StoredTensor& tensor, bool casts, bool transposes, const TensorSpec& wanted) {
  // Packed integers are stored as bytes, unless they are cast from whole ones.
  const TensorSpec spec = casts ? wanted : as_stored(wanted);
  if (!casts && tensor.dtype != stored_name(spec.dtype)) {
    throw UsageError("is ", printable(tensor.dtype), ", and must be ", stored_name(spec.dtype),
                     ": add :cast to its --map to convert it");
  }
  if (transposes && tensor.extents.size() < 2)
    throw UsageError("has fewer than two axes, so it cannot be transposed");
  if (transposes && spec.dtype != wanted.dtype)
    throw UsageError("holds packed bytes, which cannot be transposed");
  const Extents extents = transposes ? transposed(tensor.extents) : tensor.extents;
  if (extents == spec.extents || (extents.empty() && spec.count() == 1)) return;
  const char* advice = transposed(extents) != spec.extents ? ""
                       : transposes                        ? ": leave out :transpose"
                                                           : ": transpose it, by :transpose in its --map";
  throw UsageError("has extents ", printable(extents_text(extents)), transposes ? " once transposed" : "",
                   ", and must have ", extents_text(spec.extents), advice);
}

// Rounding is what a cast is asked for. Anything more would be a silent loss.
void require_castable(double value, DType dtype) {
  if (!std::isfinite(value) && std::isfinite(round_to(dtype, value)) == std::isfinite(value) &&
      !is_integer(dtype))
    return;
  const double margin = is_integer(dtype) ? 0 : ulp(dtype, format_of(dtype).largest) / 2;
  const bool fits = value >= lowest_of(dtype) - margin && value <= format_of(dtype).largest + margin;
  if (!fits || (is_integer(dtype) && value != std::floor(value)))
    throw UsageError("holds ", value, ", which ", name_of(dtype), " cannot");
}

}  // namespace

SuppliedInputs::SuppliedInputs(const Names& paths, const Names& mappings)
    : checkpoint_(Checkpoint::shared(paths)) {
  if (paths.empty() && !mappings.empty()) throw UsageError("--map needs --inputs");
  for (const std::string& list : mappings) {
    for (const std::string& mapping : split(list, ",")) {
      with_context("--map " + printable(mapping), [&] {
        const size_t equals = mapping.find('=');
        if (equals == std::string::npos) throw UsageError("expected INPUT=NAME_IN_FILE");
        if (!mappings_.emplace(mapping.substr(0, equals), parse_mapping(mapping.substr(equals + 1))).second)
          throw UsageError(mapping.substr(0, equals), " is named twice");
      });
    }
  }
}

SuppliedInputs::Mapping SuppliedInputs::parse_mapping(std::string text) const {
  Mapping mapping;
  while (!checkpoint_->has(text)) {
    const size_t colon = text.rfind(':');
    if (colon == std::string::npos) throw UsageError(unknown_name("tensor", text, checkpoint_->names()));
    const std::string step = text.substr(colon + 1);
    if (step != "cast" && step != "transpose")
      throw UsageError(unknown_name("conversion", step, {"cast", "transpose"}));
    (step == "cast" ? mapping.casts : mapping.transposes) = true;
    text.resize(colon);
  }
  mapping.stored = text;
  return mapping;
}

std::string SuppliedInputs::convert(const StoredTensor& tensor, const Mapping& mapping,
                                    const TensorSpec& spec) {
  const auto dtype = dtype_stored_as(tensor.dtype);
  if (!dtype) throw UsageError("is ", printable(tensor.dtype), ", which kbench cannot read");
  // The file need not be aligned, and a string is.
  const std::string aligned(tensor.bytes);
  const Input source{aligned.data(), *dtype};
  const int64_t columns = matrix_columns(spec.extents);
  const int64_t rows = mapping.transposes ? matrix_rows(spec.extents) : 1;
  std::string bytes(spec.bytes(), '\0');
  const Output destination{bytes.data(), spec.dtype};
  for (int64_t index = 0; index < spec.count(); ++index) {
    const int64_t within = index % (rows * columns);
    const int64_t from = index - within + within % columns * rows + within / columns;
    if (*dtype != spec.dtype) require_castable(source[from], spec.dtype);
    is_integer(*dtype) ? destination.set(index, source.integer(from)) : destination.set(index, source[from]);
  }
  return bytes;
}

std::optional<std::string_view> SuppliedInputs::find(const TensorSpec& spec) const {
  const bool is_mapped = mappings_.contains(spec.name);
  const Mapping mapping = is_mapped ? mappings_.at(spec.name) : Mapping{spec.name};
  if (!spec.is_read() || !checkpoint_->has(mapping.stored)) return std::nullopt;
  const StoredTensor& tensor = checkpoint_->at(mapping.stored);
  try {
    require_fit(tensor, mapping.casts, mapping.transposes, spec);
    if (!mapping.casts && !mapping.transposes) return tensor.bytes;
    const Names key{spec.name, name_of(spec.dtype)};
    if (!converted_.contains(key)) converted_[key] = convert(tensor, mapping, spec);
    return converted_[key];
  } catch (const UsageError& error) {
    throw UsageError("tensor '", printable(mapping.stored), "' ",
                     is_mapped ? concat("(for ", spec.name, ") ") : "", error.what());
  }
}

Names SuppliedInputs::supplied_for(const Problem& problem) const {
  Names names;
  for (const TensorSpec& spec : problem.tensors) {
    if (find(spec)) names.push_back(spec.name);
  }
  return names;
}

std::string SuppliedInputs::digest_of_all() const {
  Names digests;
  for (const std::string& name : checkpoint_->names()) digests.push_back(digest(checkpoint_->at(name).bytes));
  return digest(join(digests, ""));
}

void SuppliedInputs::require_mapped_from(const Names& input_names) const {
  for (const auto& [name, mapping] : mappings_) {
    if (!contains(input_names, name)) throw UsageError("--map: ", unknown_name("input", name, input_names));
  }
}

}  // namespace kbench
