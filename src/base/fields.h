#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace kbench {

using Value = std::variant<bool, int64_t, double, std::string>;

std::string to_text(const Value& value);

struct Field {
  std::string name;
  Value value;

  bool operator==(const Field&) const = default;
};

// Named values, in the order they were first set.
class Fields {
 public:
  Fields() = default;
  Fields(std::initializer_list<Field> fields) : fields_(fields) {}

  void set(const std::string& name, Value value);
  void merge(const Fields& other, const std::string& prefix = "");
  const Value* find(std::string_view name) const;

  int64_t size(std::string_view name) const { return std::get<int64_t>(at(name)); }
  // For a dimension, which always fits; see kMaxSize.
  int as_int(std::string_view name) const { return static_cast<int>(size(name)); }
  double real(std::string_view name) const { return std::get<double>(at(name)); }
  bool flag(std::string_view name) const { return std::get<bool>(at(name)); }
  const std::string& choice(std::string_view name) const { return std::get<std::string>(at(name)); }
  Fields with(const std::string& name, Value value) const;

  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }
  bool empty() const { return fields_.empty(); }
  bool operator==(const Fields&) const = default;

 private:
  const Value& at(std::string_view name) const;

  std::vector<Field> fields_;
};

using Dims = Fields;
using Details = Fields;

// {"M=1", "K=1024"}
std::vector<std::string> assignments(const Fields& fields);

}  // namespace kbench
