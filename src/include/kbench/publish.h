// The two macros, one of which ends a source.
#pragma once

#include "kbench/family.h"

namespace kb::abi {

// As the C ABI's structs, which stay valid until the next call on this thread.
const kb_implementation* publish(const Implementation& declared);
const kb_family* publish(const Family& declared);

}  // namespace kb::abi

// Once in a file: KBENCH_IMPLEMENTATION(.kernel = "geglu", .launch = launch)
#define KBENCH_IMPLEMENTATION(...)                            \
  uint32_t kbench_abi_version() { return KB_ABI_VERSION; }    \
  const kb_implementation* kb_get_implementation() {          \
    return kb::abi::publish(kb::Implementation{__VA_ARGS__}); \
  }

// Or, for a new operation: KBENCH_FAMILY(.name = "rmsnorm", ...)
#define KBENCH_FAMILY(...)                                 \
  uint32_t kbench_abi_version() { return KB_ABI_VERSION; } \
  const kb_family* kb_get_family() { return kb::abi::publish(kb::Family{__VA_ARGS__}); }
