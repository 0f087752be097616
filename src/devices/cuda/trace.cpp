#include "devices/cuda/trace.h"

#include <cuda_profiler_api.h>
#include <cupti.h>
#include <cxxabi.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <mutex>

#include "devices/cuda/optional_library.h"
#include "devices/cuda/runtime.h"

namespace kbench {
namespace {

constexpr size_t kBufferBytes = size_t{4} << 20;

// CUPTI's callbacks carry no argument of ours, and may come on its own thread.
std::mutex totals_mutex;
std::map<std::string, KernelTime> totals;

const OptionalLibrary& cupti() {
  static const OptionalLibrary built_against(KBENCH_CUPTI_LIBRARY);
  static const OptionalLibrary on_path(concat("libcupti.so.", CUDART_VERSION / 1000).c_str());
  return built_against ? built_against : on_path;
}

// Without the return type, the parameters, or kbench's own namespaces.
std::string readable_name(const char* symbol) {
  const Handle<char*, std::free> demangled(::abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr));
  std::string name = demangled ? demangled.get() : symbol;
  for (const std::string_view noise : {"void ", "(anonymous namespace)::", "kbench::", "kb::"})
    name = replace_all(name, noise, "");
  int depth = 0;
  const auto opens_parameters = [&](char c) {
    depth += c == '<' ? 1 : c == '>' ? -1 : 0;
    return c == '(' && depth == 0;
  };
  return {name.begin(), std::ranges::find_if(name, opens_parameters)};
}

void lend_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(std::calloc(kBufferBytes, 1));
  *size = *buffer == nullptr ? 0 : kBufferBytes;
  *most_records = 0;
}

void take_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/, size_t valid) {
  const Handle<uint8_t*, std::free> owned(buffer);
  const std::scoped_lock lock(totals_mutex);
  CUpti_Activity* record = nullptr;
  while (cupti().call("cuptiActivityGetNextRecord", buffer, valid, &record)) {
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    const auto* kernel = reinterpret_cast<const CUpti_ActivityKernel10*>(record);
    KernelTime& total = totals[kernel->name];
    ++total.count;
    total.total_us += static_cast<double>(kernel->end - kernel->start) / 1e3;
  }
}

}  // namespace

std::vector<KernelTime> trace_kernels(const Launch& launch) {
  if (!cupti()) throw Unsupported("libcupti was not found: install the CUDA Toolkit's CUPTI");
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUpti_CallbackFunc ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
  if (!cupti().call("cuptiSubscribe", &subscriber, ignore, static_cast<void*>(nullptr)) ||
      !cupti().call("cuptiActivityRegisterCallbacks", &lend_buffer, &take_buffer) ||
      !cupti().call("cuptiActivityEnable", CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) {
    throw Unsupported("CUPTI was refused: it serves one tool at a time, so not under nsys or ncu");
  }
  // The first pass pays for CUPTI's own setting up.
  for (int pass = 0; pass < 2; ++pass) {
    totals.clear();
    launch();
    synchronize_device();
    cupti().call("cuptiActivityFlushAll", uint32_t{CUPTI_ACTIVITY_FLAG_FLUSH_FORCED});
  }
  cupti().call("cuptiActivityDisable", CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cupti().call("cuptiUnsubscribe", subscriber);
  std::vector<KernelTime> kernels;
  for (const auto& [symbol, total] : totals)
    kernels.push_back({readable_name(symbol.c_str()), total.count, total.total_us});
  std::ranges::sort(kernels, std::greater(), &KernelTime::total_us);
  return kernels;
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
