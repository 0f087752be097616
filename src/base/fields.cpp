#include "base/fields.h"

#include <algorithm>
#include <stdexcept>

namespace kbench {

std::string to_text(const Value& value) {
  if (const auto* real = std::get_if<double>(&value)) return shortest(*real);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  return std::visit([](const auto& held) { return concat(held); }, value);
}

Names assignments(const Fields& fields) {
  Names words;
  for (const auto& [name, value] : fields) words.push_back(concat(name, '=', to_text(value)));
  return words;
}

}  // namespace kbench
