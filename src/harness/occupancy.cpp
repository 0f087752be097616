#include "harness/occupancy.h"

#include <algorithm>

namespace kbench {
namespace {

void add_occupancy(KernelLaunch& launch, const MultiprocessorLimits& limits) {
  constexpr int64_t kWarpThreads = 32;
  constexpr int64_t kPartitions = 4;  // each has its own registers, and holds whole warps
  constexpr int64_t kRegisterGranule = 256;
  constexpr int64_t kSharedGranule = 128;
  const int64_t warps = ceil_div(launch.threads(), kWarpThreads);
  const int64_t warp_registers =
      round_up(std::max<int64_t>(launch.registers, 1) * kWarpThreads, kRegisterGranule);
  const std::pair<int64_t, const char*> bounds[] = {
      {limits.threads / kWarpThreads / warps, "threads"},
      {limits.blocks, "blocks"},
      {limits.shared_bytes / round_up(launch.shared_bytes + limits.reserved_shared_bytes, kSharedGranule),
       "shared memory"},
      {limits.registers / kPartitions / warp_registers * kPartitions / warps, "registers"}};
  const auto [blocks, cause] = std::ranges::min(bounds, {}, &std::pair<int64_t, const char*>::first);
  launch.occupancy = static_cast<double>(blocks * warps * kWarpThreads) / static_cast<double>(limits.threads);
  launch.occupancy_limit = cause;
  launch.waves =
      static_cast<double>(launch.blocks()) / static_cast<double>(std::max<int64_t>(blocks, 1) * limits.count);
}

}  // namespace

std::vector<KernelLaunch> summarise_launches(const std::vector<KernelLaunch>& launches,
                                             const MultiprocessorLimits& limits) {
  std::vector<KernelLaunch> distinct;
  for (KernelLaunch launch : launches) {
    const auto same = std::ranges::find_if(distinct, [&](const KernelLaunch& other) {
      launch.count = other.count;
      return launch == other;
    });
    if (same != distinct.end()) {
      ++same->count;
    } else {
      distinct.emplace_back(launch).count = 1;
    }
  }
  for (KernelLaunch& launch : distinct) add_occupancy(launch, limits);
  return distinct;
}

}  // namespace kbench
