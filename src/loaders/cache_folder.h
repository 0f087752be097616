// Where compiled artifacts and extension builds are kept, each in an entry of its own.
#pragma once

#include "base/files.h"

namespace kbench {

// $KBENCH_CACHE, or kbench under $XDG_CACHE_HOME or ~/.cache. Throws UsageError.
Path cache_folder();

// Of an entry, or of a library in one.
void mark_used(const Path& path);

// Deletes what has not been used for a month, and then the least recently used until the rest fits in 2 GiB.
// It spares all that was used in the last hour, which another run may be about to read.
void trim_cache();

}  // namespace kbench
