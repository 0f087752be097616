// nvml.h is missing from some toolkits, so the few signatures needed are spelled out at each call.
#include "devices/cuda/nvml.h"

namespace kbench {
namespace {

constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;
constexpr uint64_t kPowerCap = 0x4;

struct ProcessInfo {
  unsigned pid;
  uint64_t used_memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

}  // namespace

Names throttle_causes(uint64_t reasons) {
  constexpr std::array<std::pair<uint64_t, const char*>, 4> kCauses{{{0x8, "hardware slowdown"},
                                                                     {0x20, "software thermal limit"},
                                                                     {0x40, "hardware thermal limit"},
                                                                     {0x80, "power brake"}}};
  Names causes;
  for (const auto& [bit, cause] : kCauses) {
    if ((reasons & bit) != 0) causes.emplace_back(cause);
  }
  return causes;
}

Nvml::Nvml(const std::string& uuid) {
  if (!library_.call("nvmlInit_v2") || library_.call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &card_))
    return;
  // NVML names a MIG instance otherwise than CUDA does, and has clocks only for its whole GPU.
  void* instance = nullptr;
  if (!library_.call("nvmlDeviceGetHandleByUUID", replace_all(uuid, "GPU-", "MIG-").c_str(), &instance) ||
      !library_.call("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", instance, &card_))
    card_ = nullptr;
}

std::string Nvml::driver_version() const {
  std::array<char, 96> text{};
  library_.call("nvmlSystemGetDriverVersion", text.data(), static_cast<unsigned>(text.size()));
  return text.data();
}

Health Nvml::health() const {
  Health health;
  if (card_ == nullptr) return health;
  unsigned value = 0;
  if (library_.call("nvmlDeviceGetClockInfo", card_, kSmClock, &value)) {
    health.readings.set("sm_clock_mhz", int64_t{value});
  }
  if (library_.call("nvmlDeviceGetClockInfo", card_, kMemoryClock, &value)) {
    health.readings.set("memory_clock_mhz", int64_t{value});
  }
  if (library_.call("nvmlDeviceGetPowerUsage", card_, &value)) health.readings.set("power_w", value / 1e3);

  uint64_t reasons = 0;
  if (library_.call("nvmlDeviceGetCurrentClocksEventReasons", card_, &reasons) ||
      library_.call("nvmlDeviceGetCurrentClocksThrottleReasons", card_, &reasons)) {
    // Any large GEMM reaches the power cap, so that is nothing to act on.
    health.readings.set("power_capped", (reasons & kPowerCap) != 0);
    const Names causes = throttle_causes(reasons);
    if (!causes.empty()) health.warnings.push_back("the GPU was throttled: " + join(causes, ", "));
  }
  // Counted, not matched by id: inside a container the ids are another namespace's, and NVML may hide others.
  std::array<ProcessInfo, 256> processes{};
  unsigned count = processes.size();
  if (library_.call("nvmlDeviceGetComputeRunningProcesses_v3", card_, &count, processes.data()) &&
      count > 1) {
    health.warnings.push_back(concat(count - 1, " other process(es) were on the GPU"));
  }
  return health;
}

}  // namespace kbench
