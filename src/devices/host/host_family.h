#pragma once

#include "core/family.h"

namespace kbench {

// `family` as --device cpu runs it: its oracle in fp32 against its oracle in fp64, and nothing else.
Family host_family(Family family);

}  // namespace kbench
