#include "devices/cuda/trace.h"

#include <cuda_profiler_api.h>
#include <cupti.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <mutex>

#include "base/symbols.h"
#include "devices/cuda/capture.h"
#include "devices/cuda/launches.h"
#include "devices/cuda/optional_library.h"

namespace kbench {
namespace {

constexpr size_t kBufferBytes = size_t{4} << 20;

#if CUDART_VERSION >= 13000
using KernelActivity = CUpti_ActivityKernel10;
#else
using KernelActivity = CUpti_ActivityKernel9;
#endif

struct Record {
  uint64_t start_ns;
  uint64_t end_ns;
  KernelLaunch launch;
};

// CUPTI's callbacks carry no argument of ours, and may come on its own thread.
std::mutex records_mutex;
std::vector<Record> records;

const OptionalLibrary& cupti() {
  static const OptionalLibrary built_against(KBENCH_CUPTI_LIBRARY);
  static const OptionalLibrary on_path(concat("libcupti.so.", CUDART_VERSION / 1000).c_str());
  return built_against ? built_against : on_path;
}

void lend_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::calloc(kBufferBytes, 1));
  *size = *buffer == nullptr ? 0 : kBufferBytes;
  *most_records = 0;
}

void take_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/, size_t valid) {
  const Handle<uint8_t*, std::free> owned(buffer);
  const std::scoped_lock lock(records_mutex);
  CUpti_Activity* record = nullptr;
  while (cupti().call("cuptiActivityGetNextRecord", buffer, valid, &record)) {
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    const auto& kernel = *reinterpret_cast<const KernelActivity*>(record);
    records.push_back({kernel.start,
                       kernel.end,
                       {.name = readable_name(kernel.name),
                        .grid = {kernel.gridX, kernel.gridY, kernel.gridZ},
                        .block = {kernel.blockX, kernel.blockY, kernel.blockZ},
                        .registers = kernel.registersPerThread,
                        .shared_bytes = kernel.staticSharedMemory + kernel.dynamicSharedMemory,
                        .local_bytes = kernel.localMemoryPerThread}});
  }
}

// So that the gaps between kernels are the GPU's, and not the host's.
Launch through_graph(Stream stream, const Launch& launch) {
  cudaGraphExec_t raw = nullptr;
  check(cudaGraphInstantiate(&raw, capture_calls(stream, {launch}, 1).graph.get(), 0),
        "instantiating a graph");
  return [stream, graph = std::shared_ptr(GraphExecHandle(raw))] {
    check(cudaGraphLaunch(graph.get(), stream), "launching a graph");
  };
}

}  // namespace

Trace trace_kernels(Stream stream, const Launch& launch, bool capturable) {
  if (!cupti()) throw Unsupported("libcupti was not found: install the CUDA Toolkit's CUPTI");
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUpti_CallbackFunc ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
  if (!cupti().call("cuptiSubscribe", &subscriber, ignore, static_cast<void*>(nullptr)) ||
      !cupti().call("cuptiActivityRegisterCallbacks", &lend_buffer, &take_buffer) ||
      !cupti().call("cuptiActivityEnable", CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) {
    throw Unsupported("CUPTI was refused: it serves one tool at a time, so not under nsys or ncu");
  }
  const Launch call = capturable ? through_graph(stream, launch) : launch;
  // The first pass pays for CUPTI's own setting up.
  for (int pass = 0; pass < 2; ++pass) {
    records.clear();
    call();
    synchronize_device();
    cupti().call("cuptiActivityFlushAll", uint32_t{CUPTI_ACTIVITY_FLAG_FLUSH_FORCED});
  }
  cupti().call("cuptiActivityDisable", CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cupti().call("cuptiUnsubscribe", subscriber);
  std::ranges::sort(records, {}, &Record::start_ns);
  const auto since_start = [](uint64_t ns) {
    return static_cast<double>(ns - records.front().start_ns) / 1e3;
  };
  Trace trace;
  for (const auto& [start_ns, end_ns, kernel] : records) {
    trace.spans.push_back({kernel.name, since_start(start_ns), since_start(end_ns)});
    trace.launches.push_back(kernel);
  }
  trace.launches = summarise_launches(trace.launches, multiprocessor_limits());
  return trace;
}

void run_profiled(const Launch& launch) {
  check(cudaProfilerStart(), "starting the profiler");
  nvtxRangePushA("kbench");
  launch();
  synchronize_device();
  nvtxRangePop();
  check(cudaProfilerStop(), "stopping the profiler");
}

}  // namespace kbench
