// The whole API. `kbench new` writes a starter that uses it.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "kbench/family.h"
#include "kbench/publish.h"
#include "kbench/tensor_map.h"

#ifdef __CUDACC__
#include "kbench/for_each.cuh"
#endif

#ifdef KB_DEFINITIONS_ARE_INLINE
#include "kbench/detail/cuda_definitions.h"
#include "kbench/detail/definitions.h"
#include "kbench/detail/export.h"
#endif
