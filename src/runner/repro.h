#pragma once

#include "runner/catalogue.h"

namespace kbench {

// The command that runs this case alone. Of the run's problems and artifacts, it names only the case's own.
std::string repro_command(const Case& spec, const Shape& shape, const Catalogue& catalogue,
                          const RunOptions& options);

}  // namespace kbench
