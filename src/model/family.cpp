#include "core/family.h"

namespace kbench {
namespace {

template <class Item>
const Item& find_or_suggest(const std::vector<Item>& items, std::string_view name, std::string_view what) {
  const Names names = names_of(items);
  if (const auto index = find_name(names, name)) return items[*index];
  throw UsageError(unknown_name(what, name, names));
}

}  // namespace

size_t Problem::bytes_read() const {
  size_t total = 0;
  for (const TensorSpec& tensor : tensors) total += tensor.is_read() ? tensor.bytes() : 0;
  return total;
}

size_t Problem::bytes_written() const {
  size_t total = 0;
  for (const TensorSpec& tensor : tensors) total += tensor.is_written() ? tensor.bytes() : 0;
  return total;
}

Input Evaluation::in(std::string_view name) const {
  const auto found = inputs.find(name);
  return found == inputs.end() ? Input{} : found->second;
}

Output Evaluation::out(std::string_view name) const {
  const auto found = outputs.find(name);
  return found == outputs.end() ? Output{} : found->second;
}

const DimSpec& Family::dim(std::string_view dim_name) const {
  return find_or_suggest(dims, dim_name, name + " dimension");
}

const Implementation& Family::implementation(std::string_view impl_name) const {
  return find_or_suggest(implementations, impl_name, name + " implementation");
}

Dims Family::resolve(const Fields& given) const {
  Dims parsed;
  for (const auto& [given_name, value] : given) {
    const DimSpec& spec = dim(given_name);
    if (parsed.find(spec.name) != nullptr) throw UsageError("dimension ", spec.name, " is given twice");
    parsed.set(spec.name, spec.parse(to_text(value)));
  }
  Dims complete;
  for (const DimSpec& spec : dims) {
    if (const Value* value = parsed.find(spec.name)) {
      complete.set(spec.name, *value);
    } else if (spec.fallback) {
      complete.set(spec.name, *spec.fallback);
    } else {
      throw UsageError(name, " needs a value for dimension ", spec.name);
    }
  }
  for (const TensorSpec& tensor : describe(complete, "").tensors) tensor.count();
  return complete;
}

const Family& find_family(const Families& families, std::string_view name) {
  return find_or_suggest(families, name, "kernel");
}

}  // namespace kbench
