// fp8_mlp as kbench sees it.
#pragma once

#include "common/declare.h"
#include "fp8_mlp/fp8_mlp.h"

namespace kb::fp8_mlp {

Sizes sizes_of(const Dims& dims);
Tensors tensors_of(const Call& call);
// FP8 rows must be whole 16-byte words, for cuBLASLt and TMA alike.
std::string why_misaligned(const Sizes& sizes);

// What a cuBLASLt implementation leaves to epilogues.
enum class Fusion { nothing, last_bias, everything };

Implementation library_implementation(std::string name, std::string summary, Fusion fusion);
Implementation tuned_implementation();

template <class Real>
void evaluate(const Call& call);

Family family();

}  // namespace kb::fp8_mlp
