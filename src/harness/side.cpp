#include "harness/side.h"

#include "harness/rounds.h"

namespace kbench {

MemoryNeeds memory_needs(const Implementation& implementation, const Dims& dims, const DeviceInfo& device) {
  return implementation.memory ? implementation.memory(dims, device) : MemoryNeeds{};
}

Side::Side(Device& device, const Implementation& implementation, const Dims& dims, const Rotation& rotation,
           const Settings& settings)
    : device_(&device),
      implementation_(&implementation),
      dims_(dims),
      rotation_(&rotation),
      needs_(memory_needs(implementation, dims, device.info())),
      workspace_(device, "its workspace", {needs_.workspace, settings.guard_bytes, 1}, kWrittenGuardByte),
      prepared_(device, "its prepared memory", {needs_.prepared, settings.guard_bytes, rotation.length()},
                kWrittenGuardByte) {}

size_t Side::bytes_needed(const MemoryNeeds& needs, int64_t copies, const Settings& settings) {
  return GuardedBuffer::Layout{needs.workspace, settings.guard_bytes, 1}.total_bytes() +
         GuardedBuffer::Layout{needs.prepared, settings.guard_bytes, copies}.total_bytes();
}

Plan Side::choose(Cache cache, const Settings& settings) const {
  const bool choice_matters = !settings.check_only || settings.profile;
  const auto time = [&](const Prepare& candidate) {
    return choice_matters ? time_candidate(candidate, cache) : 0;
  };
  return implementation_->plan({dims_, device_->info(), settings.require_fused, time});
}

void Side::prepare(Plan plan) {
  plan_ = std::move(plan);
  launches_ = prepare_copies(plan_.prepare, rotation_->length());
  device_->synchronize();
}

bool Side::zero_workspace() {
  device_->fill(workspace_.data(0), 0, needs_.workspace);
  return needs_.workspace > 0;
}

void Side::check_guards() const {
  workspace_.check_guards();
  prepared_.check_guards();
}

std::vector<Launch> Side::prepare_copies(const Prepare& prepare, int64_t count) const {
  std::vector<Launch> launches;
  for (int64_t copy = 0; copy < count; ++copy) {
    Call call = rotation_->call(dims_, copy);
    if (needs_.workspace > 0) call.workspace = workspace_.data(0);
    if (needs_.prepared > 0) call.prepared = prepared_.data(copy);
    launches.push_back(prepare(call));
  }
  return launches;
}

double Side::time_candidate(const Prepare& candidate, Cache cache) const {
  constexpr int64_t kMostCalls = 32;
  constexpr double kRegionUs = 1000;
  const std::vector<Launch> launches = prepare_copies(candidate, std::min(rotation_->length(), kMostCalls));
  launches.front()();
  const int64_t calls = calls_to_fill(kRegionUs, estimate_call_us(*device_, launches.front()), kMostCalls);
  return typical_us(*device_, *device_->record(Timer::graph, launches, calls), cache, 3);
}

}  // namespace kbench
