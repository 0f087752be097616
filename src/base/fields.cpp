#include "core/fields.h"

#include <algorithm>
#include <stdexcept>

#include "core/text.h"

namespace kbench {

std::string to_text(const Value& value) {
  if (const auto* real = std::get_if<double>(&value)) return shortest(*real);
  return std::visit([](const auto& held) { return concat(std::boolalpha, held); }, value);
}

void Fields::set(const std::string& name, Value value) {
  const auto field = std::ranges::find(fields_, name, &Field::name);
  if (field == fields_.end()) {
    fields_.push_back({name, std::move(value)});
  } else {
    field->value = std::move(value);
  }
}

void Fields::merge(const Fields& other, const std::string& prefix) {
  for (const auto& [name, value] : other) set(prefix + name, value);
}

const Value* Fields::find(std::string_view name) const {
  const auto field = std::ranges::find(fields_, name, &Field::name);
  return field == fields_.end() ? nullptr : &field->value;
}

Fields Fields::with(const std::string& name, Value value) const {
  Fields changed = *this;
  changed.set(name, std::move(value));
  return changed;
}

const Value& Fields::at(std::string_view name) const {
  if (const Value* value = find(name)) return *value;
  throw std::out_of_range(unknown_name("field", name, names_of(fields_)));
}

std::vector<std::string> assignments(const Fields& fields) {
  Names words;
  for (const auto& [name, value] : fields) words.push_back(concat(name, '=', to_text(value)));
  return words;
}

}  // namespace kbench
