#pragma once

#include "core/files.h"

namespace kbench {

// $CUDACXX, or nvcc on PATH, under $CUDA_HOME or in /usr/local/cuda. Throws UsageError, saying what to
// install.
Path find_nvcc();
// "release 13.0, V13.0.88"
std::string nvcc_release(const Path& nvcc);

}  // namespace kbench
