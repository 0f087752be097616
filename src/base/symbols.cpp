#include "base/symbols.h"

#include <cxxabi.h>

#include <algorithm>
#include <memory>

#include "base/text.h"

namespace kbench {

std::string readable_name(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> demangled(
      ::abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  std::string name = demangled ? demangled.get() : symbol;
  for (const std::string_view noise : {"void ", "(anonymous namespace)::", "kbench::", "kb::"})
    name = replace_all(name, noise, "");
  int depth = 0;
  const auto opens_parameters = [&](char c) {
    depth += c == '<' ? 1 : c == '>' ? -1 : 0;
    return c == '(' && depth == 0;
  };
  return {name.begin(), std::ranges::find_if(name, opens_parameters)};
}

}  // namespace kbench
