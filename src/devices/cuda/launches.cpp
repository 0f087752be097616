#include "devices/cuda/launches.h"

#include "base/symbols.h"
#include "devices/cuda/capture.h"
#include "devices/cuda/driver.h"

namespace kbench {
namespace {

constexpr unsigned kQueriesVersion = 12040;
constexpr unsigned kLogVersion = 12090;

// The runtime can describe only its own kernels, and not a library's or Triton's.
std::optional<KernelLaunch> describe_node(cudaGraphNode_t node) {
  cudaGraphNodeType type{};
  check(cudaGraphNodeGetType(node, &type), "reading a graph");
  CUDA_KERNEL_NODE_PARAMS kernel{};
  if (type != cudaGraphNodeTypeKernel ||
      !call_driver("cuGraphKernelNodeGetParams", kQueriesVersion, node, &kernel))
    return std::nullopt;
  if (kernel.func == nullptr) call_driver("cuKernelGetFunction", kQueriesVersion, &kernel.func, kernel.kern);
  const auto attribute = [&](CUfunction_attribute which) {
    int value = 0;
    call_driver("cuFuncGetAttribute", kQueriesVersion, &value, which, kernel.func);
    return int64_t{value};
  };
  const char* symbol = "unnamed";
  call_driver("cuFuncGetName", kQueriesVersion, &symbol, kernel.func);
  return KernelLaunch{.name = readable_name(symbol),
                      .grid = {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
                      .block = {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
                      .registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS),
                      .shared_bytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) + kernel.sharedMemBytes,
                      .local_bytes = attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)};
}

}  // namespace

std::vector<KernelLaunch> captured_launches(Stream stream, const Launch& launch) {
  CapturedCalls call = capture_calls(stream, {launch}, 1);
  std::vector<cudaGraphNode_t> nodes(call.nodes);
  check(cudaGraphGetNodes(call.graph.get(), nodes.data(), &call.nodes), "reading a graph");
  std::vector<KernelLaunch> launches;
  for (cudaGraphNode_t node : nodes) {
    if (auto kernel = describe_node(node)) launches.push_back(std::move(*kernel));
  }
  return launches;
}

MultiprocessorLimits multiprocessor_limits() {
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "reading the GPU's limits");
  const auto limit = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, ordinal), "reading the GPU's limits");
    return int64_t{value};
  };
  return {.count = limit(cudaDevAttrMultiProcessorCount),
          .threads = limit(cudaDevAttrMaxThreadsPerMultiProcessor),
          .blocks = limit(cudaDevAttrMaxBlocksPerMultiprocessor),
          .registers = limit(cudaDevAttrMaxRegistersPerMultiprocessor),
          .shared_bytes = limit(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
          .reserved_shared_bytes = limit(cudaDevAttrReservedSharedMemoryPerBlock)};
}

Names take_driver_log() {
  constexpr size_t kMaxLogBytes = 25'600;  // the driver's own limit
  constexpr std::string_view kErrorMark = "[E] ";
  static unsigned position = 0;
  std::string log(kMaxLogBytes, '\0');
  size_t size = log.size();
  if (!call_driver("cuLogsDumpToMemory", kLogVersion, &position, log.data(), &size, 0U)) return {};
  Names errors;
  for (const std::string& line : split(log.c_str(), "\n")) {
    const size_t mark = line.find(kErrorMark);
    if (mark == std::string::npos) continue;
    const std::string error = line.substr(mark + kErrorMark.size());
    if (!error.starts_with("Returning ")) {
      add_unique(errors, error);
    } else if (error.find("LAUNCH_OUT_OF_RESOURCES") != std::string::npos) {
      add_unique(errors,
                 "a block's threads need more than an SM's 65536 registers: use fewer, or __launch_bounds__");
    }
  }
  return errors;
}

}  // namespace kbench
