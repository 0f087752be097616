// Baselines, built-in kernels and users' kernels, in CUDA or Python, are all an Implementation.
#pragma once

#include <memory>

#include "base/named_enum.h"
#include "kbench/call.h"
#include "model/device_info.h"

namespace kbench {

// How hard an implementation is to beat.
enum class ImplementationKind { plain, library, framework, tuned };

template <>
struct EnumNames<ImplementationKind> {
  static constexpr auto kWhat = "kind";
  static constexpr std::array kNames{"plain", "library", "framework", "tuned"};
};

// What a side has to say once it has run.
struct SideRemarks {
  Details details{};
  Names warnings{};
  std::string on_failure{};  // what may explain a wrong result
};

// A tensor that a call makes for itself.
struct Allocation {
  std::string name;
  size_t bytes = 0;
};

// For calls that leave their results in memory of their own. None of this is timed.
class ReturnedResults {
 public:
  using Mark = int64_t;
  static constexpr Mark kNoCalls = -1;

  virtual ~ReturnedResults() = default;

  // Notes where the calls that were just captured will leave their results.
  virtual Mark mark() = 0;
  // Forgets all calls but those of `mark`, which are about to be replayed.
  virtual void expect(Mark mark) = 0;
  // Fills all the memory that a result could be given.
  virtual void poison(uint8_t byte) = 0;
  // Has each tensor that the next call allocates start as NaN, even where the call itself freed that memory.
  virtual void poison_next_allocations() = 0;
  // Copies the latest results of each copy into its tensors. Throws CheckFailure for what does not fit them.
  virtual void collect() = 0;

  // Each makes one call of the first copy. The second puts those that have an address in that memory, and
  // returns whether the call has let go of them again.
  virtual std::vector<Allocation> list_allocations() = 0;
  virtual bool call_with_allocations(const std::vector<std::byte*>& addresses) = 0;
};

struct Plan {
  Bind bind;
  Details details{};
  std::shared_ptr<ReturnedResults> returned{};
  // Puts in force, before the clock starts, the process-wide settings that its calls need.
  std::function<void()> enter = [] {};
  std::function<SideRemarks()> remarks = [] { return SideRemarks{}; };
};

struct MemoryNeeds {
  size_t workspace = 0;  // scratch, shared by all calls; holds garbage when a call starts
  size_t prepared = 0;   // for each copy; keeps what `bind` wrote
};

struct Implementation {
  std::string name;
  std::string summary;
  std::function<Plan(const Call&)> plan;
  // Throws Unsupported where this shape cannot run on this device.
  std::function<MemoryNeeds(const Call&)> needs = [](const Call&) { return MemoryNeeds{}; };
  std::string precision{};         // for families whose tolerances depend on it
  std::string default_baseline{};  // when not the family's
  ImplementationKind kind = ImplementationKind::plain;
  bool runs_on_cpu = false;
  bool names_own_baseline = false;  // where an artifact does, no default takes its place
  // By the rule of its problem's own format. Empty where that has none.
  std::function<std::optional<bool>(const Dims&)> passes_public_rule{};
  bool is_python = false;
  bool is_broken = false;  // it could not be built or read, and `needs` throws the reason
  std::string artifact{};  // that it comes from, as the user wrote it

  bool is_library_or_framework() const {
    return kind == ImplementationKind::library || kind == ImplementationKind::framework;
  }
};

// What every Call on `device` starts from.
inline Arguments arguments_on(const DeviceInfo& device, Dims dims, Stream stream = nullptr) {
  return {.dims = std::move(dims),
          .capability = 10 * device.major + device.minor,
          .multiprocessors = device.multiprocessors,
          .l2_bytes = device.l2_bytes,
          .stream = stream};
}

}  // namespace kbench
