#include "kbench/detail/cuda_definitions.h"

#include "kbench/detail/export.h"
