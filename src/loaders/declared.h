// What a library or a Python file declares.
#pragma once

#include "model/family.h"

namespace kbench {

struct DeclaredImplementation {
  Implementation implementation;
  std::string kernel{};     // its family, if it names one
  bool on_request = false;  // measured only when --impl names it
};

struct DeclaredFamily {
  Family family;  // without its implementations
  std::vector<DeclaredImplementation> implementations;
};

struct Exports {
  std::optional<DeclaredImplementation> implementation{};
  std::optional<DeclaredFamily> family{};
};

}  // namespace kbench
