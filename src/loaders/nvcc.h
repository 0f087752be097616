// One run of nvcc, and all that its result depends on.
#pragma once

#include "base/fields.h"
#include "base/files.h"

namespace kbench {

struct NvccJob {
  Names command;         // nvcc and kbench's own flags
  Path headers;          // the folder that holds kbench/
  std::string_view api;  // the bytes of the archive that defines what those declare
  Path source;
  Names flags;  // the user's
};

struct NvccResult {
  std::string library;   // its bytes; empty if it failed
  std::string messages;  // the compiler's own
  Details details;       // registers and spills
  Names files_read;
  Names own_files;     // those of them that belong to neither the toolkit, the system nor kbench
  Names would_shadow;  // paths where a new file would be read in place of one of them
};

Names base_nvcc_command(int capability);
NvccResult run_nvcc(const NvccJob& job);

// The files that make rules depend on.
Names parse_dependencies(std::string_view rules);

}  // namespace kbench
