#pragma once

#include "model/family.h"

namespace kbench {

Families built_in_families();

}  // namespace kbench
