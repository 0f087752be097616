// The adapter for libraries of ABI 1, which <kbench/plugin.h> describes.
#pragma once

#include "loaders/declared.h"

namespace kbench {

// The library must stay loaded. Throws UsageError for what it leaves out.
Exports import_abi1(void* library);

}  // namespace kbench
