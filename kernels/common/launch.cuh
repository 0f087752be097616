// Checked kernel launches, and turning run-time choices into template arguments.
#pragma once

#include <type_traits>

#include "common/tiling.h"
#include "kbench/cuda_check.h"

namespace kb {

struct LaunchShape {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  unsigned cluster = 0;  // blocks along x; 0 for a kernel that knows nothing of clusters
  // Programmatic dependent launch: it may start while the kernel before it runs, and so must call
  // wait_for_previous_kernel().
  bool dependent_launch = false;
};

template <class... Parameters, class... Arguments>
void launch_kernel(void (*kernel)(Parameters...), const LaunchShape& shape, Stream stream,
                   const Arguments&... arguments) {
  cudaLaunchAttribute attributes[2] = {};
  cudaLaunchConfig_t config{shape.grid, shape.block, shape.shared_bytes, stream, attributes, 0};
  if (shape.cluster > 0) {
    attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
    attributes[config.numAttrs++].val.clusterDim = {shape.cluster, 1, 1};
  }
  if (shape.dependent_launch) {
    attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

// How many of the shape's clusters the GPU runs at once.
template <class... Parameters>
int resident_clusters(void (*kernel)(Parameters...), const LaunchShape& shape) {
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {shape.cluster, 1, 1};
  const cudaLaunchConfig_t config{shape.grid, shape.block, shape.shared_bytes, nullptr, &cluster, 1};
  int clusters = 0;
  check(cudaOccupancyMaxActiveClusters(&clusters, kernel, &config), "counting a kernel's resident clusters");
  return clusters;
}

// A newer GPU may be running code that was built for an older one, which lacks what is under __CUDA_ARCH__.
template <class... Parameters>
bool is_compiled_for_hopper_or_later(void (*kernel)(Parameters...)) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "reading a kernel's attributes");
  return attributes.ptxVersion >= 90;
}

template <class... Parameters>
void raise_shared_limit(void (*kernel)(Parameters...), size_t bytes) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(bytes)),
        "raising a kernel's shared memory");
}

// The same, with all that an SM has taken from its L1.
template <class... Parameters>
void allow_shared_bytes(void (*kernel)(Parameters...), size_t bytes) {
  raise_shared_limit(kernel, bytes);
  // Two kernels can share an SM only if they agree on how its memory is divided.
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                             cudaSharedmemCarveoutMaxShared),
        "raising a kernel's shared memory");
}

// A thread for each of `count` items; see flat_index().
inline LaunchShape flat_launch(int64_t count, int threads = 256) {
  return {static_cast<unsigned>(ceil_div(count, threads)), static_cast<unsigned>(threads)};
}

__device__ inline int64_t flat_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

// A thread for each cell of a table; see table_column() and table_row(). Rows spill from the grid's y into z.
inline LaunchShape table_launch(int64_t columns, int64_t rows, BlockShape block) {
  const int64_t block_rows = ceil_div(rows, block.rows);
  const int64_t layers = ceil_div(block_rows, kMaxAlongY);
  return {dim3(ceil_div(columns, block.columns), ceil_div(block_rows, layers), layers),
          dim3(block.columns, block.rows)};
}

// The same, for kernels with no tile plan.
inline LaunchShape table_launch(int64_t columns, int64_t rows) {
  return table_launch(columns, rows, block_for(columns, 256, 256));
}

__device__ inline unsigned table_column() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int64_t table_row() {
  return int64_t{blockIdx.z * gridDim.y + blockIdx.y} * blockDim.y + threadIdx.y;
}

// Calls `use` with std::integral_constant<int, value>.
template <int... kChoices, class Use>
void with_constant(int value, const Use& use) {
  const bool found = ((value == kChoices && (use(std::integral_constant<int, kChoices>{}), true)) || ...);
  if (!found) throw Unsupported("no kernel is built for the tile parameter ", value);
}

// The same, with every kStep-th value from kFirst to kLast as a choice.
template <int kFirst, int kLast, int kStep, class Use>
void with_constant_in_steps(int value, const Use& use) {
  if constexpr (kFirst + kStep <= kLast) {
    if (value > kFirst) return with_constant_in_steps<kFirst + kStep, kLast, kStep>(value, use);
  }
  with_constant<kFirst>(value, use);
}

}  // namespace kb
