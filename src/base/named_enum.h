#pragma once

#include "base/errors.h"

namespace kbench {

// Specialise with `kWhat` and `kNames`, the latter in the order of the enumerators.
template <class Enum>
struct EnumNames;

template <class Enum>
std::string name_of(Enum value) {
  return EnumNames<Enum>::kNames.at(static_cast<size_t>(value));
}

template <class Enum>
Names enum_names() {
  return {EnumNames<Enum>::kNames.begin(), EnumNames<Enum>::kNames.end()};
}

template <class Enum>
Enum parse_enum(std::string_view name) {
  const Names names = enum_names<Enum>();
  if (const auto index = find_name(names, name)) return static_cast<Enum>(*index);
  throw UsageError(unknown_name(EnumNames<Enum>::kWhat, name, names));
}

}  // namespace kbench
