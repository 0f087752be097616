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
  Fields();
  Fields(std::initializer_list<Field> fields);
  Fields(const Fields& other);
  Fields(Fields&& other) noexcept;
  Fields& operator=(const Fields& other);
  Fields& operator=(Fields&& other) noexcept;
  ~Fields();

  void set(const std::string& name, Value value);
  void merge(const Fields& other, const std::string& prefix = "");
  Fields with(const std::string& name, Value value) const;

  const Value* find(std::string_view name) const;
  int64_t size(std::string_view name) const;
  // For a dimension, which always fits.
  int as_int(std::string_view name) const;
  double real(std::string_view name) const;
  bool flag(std::string_view name) const;
  const std::string& choice(std::string_view name) const;

  const Field* begin() const { return fields_.data(); }
  const Field* end() const { return fields_.data() + fields_.size(); }
  bool empty() const { return begin() == end(); }
  bool operator==(const Fields& other) const;

 private:
  template <class T>
  const T& get(std::string_view name, const char* kind) const;

  std::vector<Field> fields_;
};

using Dims = Fields;
using Details = Fields;

}  // namespace kb
