#pragma once

#include "core/family.h"

namespace kbench {

Families built_in_families();

}  // namespace kbench
