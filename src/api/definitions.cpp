// Apart from the rest, so that host-only programs link without the CUDA runtime.
#include "kbench/detail/definitions.h"
