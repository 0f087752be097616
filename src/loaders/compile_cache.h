#pragma once

#include "core/fields.h"
#include "core/files.h"
#include "core/text.h"

namespace kbench {

struct Compilation {
  Path library;          // empty if it failed
  std::string messages;  // the compiler's own, when it ran
  Details details;       // registers and spills
};

// $KBENCH_CACHE, or kbench under $XDG_CACHE_HOME or ~/.cache.
Path cache_folder();

// Builds `source` as a shared library, unless the cache has one from the same source, included files,
// flags and compiler. Any number of processes and threads may do so at once.
Compilation compile_cached(const Path& source, const Names& flags, int capability);

// The files that a make rule depends on.
Names parse_dependencies(std::string_view rule);

}  // namespace kbench
