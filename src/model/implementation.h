// Baselines, built-in kernels and users' kernels are all an Implementation.
#pragma once

#include <functional>
#include <map>

#include "core/device_info.h"
#include "core/fields.h"
#include "core/portable.h"

namespace kbench {

// The arguments of one call. A row has one Call for each rotated copy of its tensors.
struct Call {
  Dims dims;
  DeviceInfo device;
  Stream stream = nullptr;
  std::map<std::string, void*, std::less<>> tensors{};
  void* workspace = nullptr;
  void* prepared = nullptr;

  // Null for a tensor that this shape does not have.
  template <class T = void>
  T* tensor(std::string_view name) const {
    const auto found = tensors.find(name);
    return found == tensors.end() ? nullptr : static_cast<T*>(found->second);
  }
};

// Enqueues one call on its stream, and does nothing else. This is all that is timed.
using Launch = std::function<void()>;
// Untimed work for one copy of the tensors: tensor maps, transformed weights.
using Prepare = std::function<Launch(const Call&)>;

// What an implementation may consult, once a row, to choose how it will run.
struct Tuning {
  Dims dims;
  DeviceInfo device;
  bool require_fused = false;
  // Microseconds a call of some candidate, on the row's own tensors and under its cache policy.
  std::function<double(const Prepare&)> time{};
};

size_t fastest_index(const Tuning& tuning, const std::vector<Prepare>& candidates);

// The one of `choices` for which prepare_for(choice) times best.
template <class Choice, class PrepareFor>
Choice fastest(const Tuning& tuning, const std::vector<Choice>& choices, const PrepareFor& prepare_for) {
  std::vector<Prepare> candidates;
  for (const Choice& choice : choices) candidates.push_back(prepare_for(choice));
  return choices[fastest_index(tuning, candidates)];
}

struct Plan {
  Prepare prepare;
  Details details{};
};

struct MemoryNeeds {
  size_t workspace = 0;  // scratch, shared by all calls; holds garbage when a call starts
  size_t prepared = 0;   // for each copy; keeps what `prepare` wrote
};

struct Implementation {
  std::string name;
  std::string summary;
  std::function<Plan(const Tuning&)> plan;
  // Why this shape cannot run on this device, or "" when it can.
  std::function<std::string(const Dims&, const DeviceInfo&)> why_unsupported{};
  std::function<MemoryNeeds(const Dims&, const DeviceInfo&)> memory{};
  std::string precision{};         // for families whose limits depend on it
  std::string default_baseline{};  // when not the family's
};

// The `plan` of an implementation with nothing to choose.
inline std::function<Plan(const Tuning&)> fixed_plan(Prepare prepare) {
  return [prepare = std::move(prepare)](const Tuning&) { return Plan{prepare}; };
}

}  // namespace kbench
