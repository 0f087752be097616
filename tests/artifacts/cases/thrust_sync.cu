// Right. Thrust waits for the stream before it returns, so no graph can hold the call.
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include "geglu_common.cuh"

void launch(const kb::Call& call) {
  const Geglu op(call);
  thrust::for_each_n(thrust::cuda::par.on(call.stream()), thrust::counting_iterator<int64_t>(0), op.count,
                     op);
}

KBENCH_IMPLEMENTATION(.kernel = "geglu", .launch = launch)
