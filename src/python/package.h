// Running the Python package that was built and installed with this program.
#pragma once

#include "base/text.h"

namespace kbench {

// The command that runs the `main` of one of its modules. `python` is --python, or empty for the default.
// Throws UsageError where the package is missing.
Names python_command(const std::string& python, const std::string& module);

// The error for a Python that could not be started.
UsageError python_not_found(const UsageError& cause);

}  // namespace kbench
