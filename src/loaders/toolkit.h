#pragma once

#include "base/files.h"

namespace kbench {

// $CUDACXX, or nvcc on PATH, under $CUDA_HOME or in /usr/local/cuda. Throws UsageError, saying what to
// install.
Path find_nvcc();
// Beside nvcc, or wherever that would be looked for. Throws UsageError.
Path find_toolkit_program(const std::string& name);

// "release 13.0, V13.0.88"
std::string nvcc_release(const Path& nvcc);

}  // namespace kbench
