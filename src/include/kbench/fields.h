#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kbench/errors.h"

namespace kb {

using Value = std::variant<bool, int64_t, double, std::string>;

struct Field {
  std::string name;
  Value value;

  bool operator==(const Field&) const = default;
};

// Named values, in the order they were first set. Asking for a mistaken name or type throws.
class Fields {
 public:
  Fields() = default;
  Fields(std::initializer_list<Field> fields) : fields_(fields) {}

  void set(const std::string& name, Value value) {
    for (Field& field : fields_) {
      if (field.name != name) continue;
      field.value = std::move(value);
      return;
    }
    fields_.push_back({name, std::move(value)});
  }
  void merge(const Fields& other, const std::string& prefix = "") {
    for (const auto& [name, value] : other.fields_) set(prefix + name, value);
  }
  Fields with(const std::string& name, Value value) const {
    Fields changed = *this;
    changed.set(name, std::move(value));
    return changed;
  }

  const Value* find(std::string_view name) const {
    for (const Field& field : fields_) {
      if (field.name == name) return &field.value;
    }
    return nullptr;
  }
  int64_t size(std::string_view name) const { return get<int64_t>(name, "a size"); }
  // For a dimension, which always fits.
  int as_int(std::string_view name) const { return static_cast<int>(size(name)); }
  double real(std::string_view name) const { return get<double>(name, "a real"); }
  bool flag(std::string_view name) const { return get<bool>(name, "a flag"); }
  const std::string& choice(std::string_view name) const { return get<std::string>(name, "a choice"); }

  std::vector<Field>::const_iterator begin() const { return fields_.begin(); }
  std::vector<Field>::const_iterator end() const { return fields_.end(); }
  bool empty() const { return fields_.empty(); }
  bool operator==(const Fields&) const = default;

 private:
  template <class T>
  const T& get(std::string_view name, const char* kind) const {
    const Value* value = find(name);
    if (const T* held = std::get_if<T>(value)) return *held;
    if (value != nullptr) throw std::invalid_argument(concat("dimension ", name, " is not ", kind));
    std::string message = concat("there is no dimension ", name, "; this shape has");
    for (const Field& field : fields_) message.append(" ").append(field.name);
    throw std::invalid_argument(message);
  }

  std::vector<Field> fields_;
};

using Dims = Fields;
using Details = Fields;

}  // namespace kb
