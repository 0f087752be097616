#include "inputs/grid.h"

#include "base/errors.h"
#include "model/dimension.h"

namespace kbench {
namespace {

void require_within(size_t points, size_t most) {
  if (points > most) throw UsageError("the grid is over the limit of ", most, " points");
}

// first:last, first:last:step or first:last:xfactor, with both ends included.
void expand_range(const std::string& range, size_t most, Names& values) {
  const Names parts = split(range, ":");
  if (parts.size() < 2 || parts.size() > 3) throw UsageError("write a range as 1:8, 0:64:16 or 1:128:x2");
  const std::string step_text = parts.size() == 3 ? lower(parts[2]) : "1";
  const bool multiplies = step_text.starts_with('x') || step_text.starts_with('*');
  const auto number = [](const char* name, std::string_view text, int64_t least) {
    return std::get<int64_t>(size_dim(name, {}, least).parse(text));
  };
  const int64_t first = number("start", parts[0], multiplies ? 1 : 0);
  const int64_t last = number("end", parts[1], first);
  const int64_t step = multiplies ? number("factor", step_text.substr(1), 2) : number("step", step_text, 1);
  for (int64_t value = first; value <= last; value = multiplies ? value * step : value + step) {
    values.push_back(std::to_string(value));
    require_within(values.size(), most);
  }
}

Names expand_values(std::string_view list, size_t most) {
  Names values;
  for (const std::string& item : split(list, ",")) {
    // Two colons together are C++, as in kb::bf16.
    if (item.find(':') == std::string::npos || item.find("::") != std::string::npos) {
      values.push_back(item);
    } else {
      expand_range(item, most, values);
    }
  }
  if (values.empty()) throw UsageError("there is no value");
  return values;
}

}  // namespace

std::vector<Fields> expand_grid(const Names& assignments, size_t most) {
  std::vector<Fields> grid(1);
  for (const std::string& word : split(join(assignments, " "), " ")) {
    with_context(printable(word), [&] {
      const size_t equals = word.find('=');
      if (equals == std::string::npos || equals == 0) throw UsageError("expected NAME=VALUE");
      if (word.find('=', equals + 1) != std::string::npos) throw UsageError("put a space between two names");
      const std::string name = word.substr(0, equals);
      if (grid.front().find(name) != nullptr) throw UsageError(name, " is given twice");
      const Names values = expand_values(word.substr(equals + 1), most);
      require_within(grid.size() * values.size(), most);
      std::vector<Fields> wider;
      for (const Fields& point : grid) {
        for (const std::string& value : values) wider.push_back(point.with(name, value));
      }
      grid = std::move(wider);
    });
  }
  return grid;
}

}  // namespace kbench
