// The harness's side of the C ABI. Everything here throws UsageError for what a declaration leaves out.
#pragma once

#include "loaders/declared.h"

namespace kbench {

// These take over the functions in their argument, whose library must stay loaded.
DeclaredImplementation import_implementation(const kb_implementation* source);
DeclaredFamily import_family(const kb_family* source);

Exports import_exports(void* library);

}  // namespace kbench
