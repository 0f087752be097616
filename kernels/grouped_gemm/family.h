// grouped_gemm as kbench sees it.
#pragma once

#include "common/declare.h"
#include "grouped_gemm/grouped_gemm.h"

namespace kb::grouped_gemm {

Sizes sizes_of(const Dims& dims);
Tensors tensors_of(const Call& call);

// A shape is timed on one routing, so that its work is known. The other shows that a kernel reads the
// offsets.
enum class Routing { timed, other };
std::vector<int> routed_offsets(const Dims& dims, Routing routing = Routing::timed);
void fill_offsets(const Call& call, Routing routing);

// Those that the call has, which may be a user's. Throws UsageError if they do not cut the rows as they must.
std::vector<int> fetch_offsets(const Call& call);

template <class Real>
void evaluate(const Call& call);

Implementation library_implementation();

Family family();

}  // namespace kb::grouped_gemm
