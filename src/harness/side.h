#pragma once

#include "harness/rotation.h"

namespace kbench {

// Told what is about to run, so that a fault or a hang can be laid at the right door.
using Announce = std::function<void(const std::string& activity)>;

// A worker that dies while it does this may have met a kernel that exits on any CUDA error.
constexpr std::string_view kCapturing = "capturing";

// A worker that dies of a memory fault while it does this has met a guard page. The rest of the activity is
// the message.
constexpr std::string_view kGuarding = "guarding: ";

// What all the sides of a bench share.
struct Stage {
  Device& device;
  Rotation& rotation;
  const Dims& dims;
  const Settings& settings;
  Cache cache;
  bool avoids_capture;
  const Announce& announce;
};

// One implementation bound to a rotation: its own memory, and a launch for each copy.
class Side {
 public:
  // Chooses a plan, unless one is given, and binds every copy.
  Side(const Stage& stage, const Implementation& implementation, std::string label, const MemoryNeeds& needs,
       const std::optional<Plan>& plan);
  static size_t bytes_needed(const MemoryNeeds& needs, int64_t copies, const Settings& settings);

  const Implementation& implementation() const { return *implementation_; }
  const std::string& label() const { return label_; }
  const Plan& plan() const { return plan_; }
  const std::vector<Launch>& launches() const { return launches_; }

  // Runs `work`, and puts this side's name on whatever goes wrong.
  template <class Work>
  auto doing(std::string_view activity, const Work& work) const {
    stage_.announce(concat(activity, " ", label_));
    try {
      plan_.enter();
      return work();
    } catch (const StrayWrite& failure) {
      throw StrayWrite(label_, ": ", failure.what());
    } catch (const CheckFailure& failure) {
      throw CheckFailure(label_, ": ", failure.what());
    } catch (const Unsupported& reason) {
      throw Unsupported(label_, ": ", reason.what());
    }
  }

  // Poisons all that a call must not rely on, and resets the first `count` copies.
  void reset(int64_t count, uint8_t poison);
  // From here on each call first zeroes its outputs, and is timed with that.
  void zero_outputs_in_every_call();
  // Of the first copy, with these tensors and this workspace in place of its own.
  Launch bind_to(std::vector<Tensor> tensors, void* workspace) const;
  std::vector<Launch> bind_copies(const Bind& bind, int64_t count) const;
  const GuardedBuffer& workspace() const { return workspace_; }
  // False if there is no workspace.
  bool zero_workspace();
  bool is_workspace_untouched(uint8_t poison) const;
  void check_guards() const;

  // Calls every copy once, so that a framework's tuning, compiling and caching are over before any timing.
  void warm_up_copies();

  // One direct call on the first copy. `through` makes the call.
  void call_once(const std::function<void(const Launch&)>& through = [](const Launch& launch) { launch(); });

  // Calls that can be run again and again.
  struct Recording {
    RegionShape shape;
    int64_t copies = 1;  // that it calls
    std::unique_ptr<Region> region;
    ReturnedResults::Mark mark = ReturnedResults::kNoCalls;
  };
  Recording record(const RegionShape& shape);
  // Leaves the results in the rotation, to be checked.
  void replay(const Recording& recording, int64_t times = 1);
  // Microseconds a call, from restored state and under the cache policy.
  double time(const Recording& recording, Cache cache);

 private:
  // A candidate's calls, and the launches that may own memory of theirs.
  struct Trial {
    std::vector<Launch> launches;
    std::unique_ptr<Region> region;
  };

  Arguments arguments() const;
  Plan choose();
  Launch bind_one(const Bind& bind, std::vector<Tensor> tensors, void* workspace, int64_t copy) const;
  double time_candidate(const Bind& candidate, Trial& trial) const;
  void expect_results(ReturnedResults::Mark mark) const;

  Stage stage_;
  const Implementation* implementation_;
  std::string label_;
  GuardedBuffer workspace_;
  GuardedBuffer prepared_;
  Plan plan_;
  std::vector<Launch> launches_;
};

}  // namespace kbench
