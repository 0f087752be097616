#pragma once

#include <deque>

#include "harness/expectation.h"
#include "harness/rounds.h"
#include "harness/side.h"

namespace kbench {

// Told what is about to run, so that a fault or a hang can be laid at the right door.
using Announce = std::function<void(const std::string& activity)>;

using Plans = std::array<Plan, 2>;  // kernel, baseline

struct BenchSpec {
  const Family* family = nullptr;
  Dims dims;
  std::array<const Implementation*, 2> implementations{};  // kernel, baseline
  Timer timer = Timer::graph;
  Cache cache = Cache::cold;
  Settings settings;
  std::optional<Plans> plans{};  // of an earlier bench, in place of choosing
};

// Two implementations set up on the same tensors, ready to be checked and timed.
class Bench {
 public:
  static constexpr size_t kKernel = 0;
  static constexpr size_t kBaseline = 1;

  // Allocates and prepares. Throws Unsupported.
  Bench(Device& device, BenchSpec spec, Announce announce);

  // One direct call of a side, against the oracle. Its results stay in the first copy.
  ErrorSummary check_direct(size_t side);
  // Saves the tensors of the kernel's first call, be it right or wrong. Throws UsageError.
  void dump(const Case& spec);
  // Warms both sides up and records the regions that will be timed.
  void record();
  PairedSamples time();
  // Draws new values, then checks both sides through the recorded regions.
  std::array<ErrorSummary, 2> check_timed();
  // How far the two sides' results are from each other. Spends the expectation.
  ErrorSummary distance();
  // The family's own figures about the results in the first copy.
  Details inspect();
  // The kernels that one call of a side launches. Throws Unsupported.
  std::vector<KernelTime> trace(size_t side);
  // One checked call of the kernel, for a profiler to watch.
  ErrorSummary profile();

  Names supplied_inputs() const { return rotation_.supplied().supplied_for(problem_); }
  Plans plans() const { return {sides_[kKernel].plan(), sides_[kBaseline].plan()}; }
  int64_t calls_per_region() const { return spec_.timer == Timer::event ? 1 : iters_; }
  Details counts() const;

 private:
  void require_support() const;
  void require_memory(int64_t copies) const;
  Rotation make_rotation() const;
  void reset(size_t side);
  void call_once(size_t side);
  void run_direct(size_t side);
  bool passes_on_zeroed_workspace(size_t side);
  double time_region(size_t side);
  ErrorSummary verify_side(size_t side, int64_t calls);
  // Runs `work` for a side, and puts the side's name on whatever goes wrong.
  template <class Work>
  auto on_side(size_t side, std::string_view activity, const Work& work);

  Device* device_;
  BenchSpec spec_;
  Announce announce_;
  Problem problem_;
  Rotation rotation_;
  Expectation expectation_;
  std::deque<Side> sides_;
  std::array<std::unique_ptr<Region>, 2> regions_;
  int64_t warmup_ = 0;
  int64_t iters_ = 0;
};

}  // namespace kbench
