#pragma once

#include "base/fields.h"
#include "base/files.h"

namespace kbench {

struct Compilation {
  Path library;            // empty if it failed
  std::string messages{};  // the compiler's own, when it ran
  Details details{};       // registers and spills
  Names own_files{};       // the source, and what else it read of the user's
  std::string digest{};    // of their contents
};

// Builds `source` as a shared library, unless the cache has one from the same source, included files,
// flags and compiler. Any number of processes and threads may do so at once.
Compilation compile_cached(const Path& source, const Names& flags, int capability);

}  // namespace kbench
