// Implementations that run in Python.
#pragma once

#include "model/family.h"
#include "python/host.h"

namespace kbench {

// `spec` says what to run, as implementations.py reads it. The host must outlive the result.
Implementation python_implementation(const PythonHost& python, const Json& spec);

// torch_eager and torch_compile of a problem or a definition, which `spec` holds.
std::array<Implementation, 2> framework_implementations(const PythonHost& python, Json spec);

// Those two, in each precision, for a built-in family that has a PyTorch definition.
void add_framework_implementations(const PythonHost& python, Family& family);

}  // namespace kbench
