#pragma once

#include "model/family.h"

namespace kbench {

// `family` as --device cpu runs it: its oracle in fp32 against its oracle in fp64, and its Python
// implementations.
Family host_family(Family family);

}  // namespace kbench
