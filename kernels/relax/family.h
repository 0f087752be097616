// relax as kbench sees it.
#pragma once

#include "common/declare.h"
#include "relax/relax.h"

namespace kb::relax {

Sizes sizes_of(const Dims& dims);
Tensors tensors_of(const Call& call);
// All that choosing among candidates needs to time. The first step alone finds L2 unlike the rest do.
Sizes with_few_steps(Sizes sizes);

// `dtype` is that of the GEMMs' operands: f32 or bf16.
Implementation reference_implementation(DType dtype);
Implementation tuned_implementation(DType dtype);

// How far one more exact step would move an implementation's z, relative to z.
Details measure_residual(const Call& call);

template <class Real>
void evaluate(const Call& call);

Family family();

}  // namespace kb::relax
