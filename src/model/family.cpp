#include "model/family.h"

namespace kbench {
namespace {

template <class Item>
const Item& find_or_suggest(const std::vector<Item>& items, std::string_view name, std::string_view what) {
  const Names names = names_of(items);
  if (const auto index = find_name(names, name)) return items[*index];
  throw UsageError(unknown_name(what, name, names));
}

}  // namespace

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
  if (describe) describe(complete, "");
  return complete;
}

Names Family::at_default(const Dims& shape) const {
  Names names;
  for (const auto& [dim_name, value] : shape) {
    if (dim(dim_name).fallback == value) names.push_back(dim_name);
  }
  return names;
}

const Family& find_family(const Families& families, std::string_view name) {
  return find_or_suggest(families, name, "kernel");
}

}  // namespace kbench
