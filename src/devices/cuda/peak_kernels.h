// Tensor-core instructions back to back, on operands that stay in the SM. No GEMM can be faster at the same
// clock.
#pragma once

#include "kbench/dtype.h"

namespace kbench::gpu {

// Each enqueues a fraction of a millisecond of them, and returns their FLOPs. Operands are of 8, 16 or 32
// bits, the last being TF32.
double wgmma_at_peak(int operand_bits, int multiprocessors, kb::Stream stream);
// With the narrowest accumulators, which GeForce GPUs run at twice the rate of fp32 ones.
double mma_at_peak(int operand_bits, int multiprocessors, void* sink, kb::Stream stream);

}  // namespace kbench::gpu
