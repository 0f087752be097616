#pragma once

#include "harness/rotation.h"

namespace kbench {

// One implementation bound to a rotation: its own memory, and a launch for each copy.
class Side {
 public:
  Side(Device& device, const Implementation& implementation, const Dims& dims, const Rotation& rotation,
       const Settings& settings);
  static size_t bytes_needed(const MemoryNeeds& needs, int64_t copies, const Settings& settings);

  // Lets the implementation choose its plan, timing candidates under `cache`.
  Plan choose(Cache cache, const Settings& settings) const;
  // Prepares every copy.
  void prepare(Plan plan);

  const Implementation& implementation() const { return *implementation_; }
  const std::vector<Launch>& launches() const { return launches_; }
  const Plan& plan() const { return plan_; }

  void poison_workspace() { workspace_.poison(); }
  // False if there is no workspace.
  bool zero_workspace();
  void check_guards() const;

 private:
  std::vector<Launch> prepare_copies(const Prepare& prepare, int64_t count) const;
  double time_candidate(const Prepare& candidate, Cache cache) const;

  Device* device_;
  const Implementation* implementation_;
  Dims dims_;
  const Rotation* rotation_;
  MemoryNeeds needs_;
  GuardedBuffer workspace_;
  GuardedBuffer prepared_;
  Plan plan_;
  std::vector<Launch> launches_;
};

MemoryNeeds memory_needs(const Implementation& implementation, const Dims& dims, const DeviceInfo& device);

}  // namespace kbench
