#pragma once

#include <deque>

#include "harness/side.h"
#include "harness/verify.h"

namespace kbench {

// What a row's benches have seen go wrong.
struct Failures {
  std::optional<WrongElements> latest_place{};
  std::map<const Implementation*, std::string> of_first_calls{};
};

struct BenchSpec {
  const Family* family = nullptr;
  Dims dims;
  Timer timer = Timer::graph;
  bool timer_is_default = false;
  bool avoids_capture = false;
  Cache cache = Cache::cold;
  Settings settings;
  std::shared_ptr<Failures> failures = std::make_shared<Failures>();
  bool may_fault = true;  // false in a caller's own process, whose CUDA context a guard page would end
};

// An implementation, and the plan that it chose on an earlier bench, if it did.
struct Entrant {
  const Implementation* implementation = nullptr;
  bool is_baseline = false;
  std::optional<Plan> plan{};
};

// Implementations set up on the same tensors, ready to be checked and timed.
class Bench {
 public:
  // Allocates and binds. Throws Unsupported.
  Bench(Device& device, BenchSpec spec, const std::vector<Entrant>& entrants, Announce announce);
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  Side& add_side(const Entrant& entrant);
  Side& kernel() { return sides_.front(); }
  Side& baseline() { return sides_.back(); }
  std::deque<Side>& sides() { return sides_; }

  Device& device() const { return *device_; }
  const BenchSpec& spec() const { return spec_; }
  const Problem& problem() const { return originals_.problem(); }
  Originals& originals() { return originals_; }
  Rotation& rotation() { return rotation_; }
  void announce(const std::string& activity) const { announce_(activity); }

  bool is_checked() const { return static_cast<bool>(spec_.family->oracle); }
  bool has_state() const;
  // The most calls that a region may have and still be cold.
  int64_t most_calls_per_region() const { return length_.is_cut_short ? length_.copies : INT64_MAX; }

  // For the originals as they are now.
  const Expectation::Answer& expected();
  // Holds the first `count` copies, each called once by `side`, against that. Throws CheckFailure.
  Verified verify(const Side& side, int64_t count, uint8_t poison = kNanPoison, double leniency = 1);
  // Whether the first copy would pass, for when it is expected not to.
  bool passes(const Side& side);
  // Resets the first copy, calls it once and verifies it.
  Verified check_call(Side& side, uint8_t poison = kNanPoison, double leniency = 1);

 private:
  struct Length {
    int64_t copies = 1;
    bool is_cut_short = false;  // by memory
  };

  void make_first_calls(Side& side);
  Verifier verifier_for(const Side& side);
  MemoryNeeds needs_of(const Implementation& implementation, const Problem& problem) const;
  Length choose_length(const Problem& problem, const std::vector<Entrant>& entrants) const;
  Bench(Device& device, BenchSpec& spec, const Problem& problem, const std::vector<Entrant>& entrants,
        Announce announce);

  Device* device_;
  BenchSpec spec_;
  Announce announce_;
  Length length_;
  Originals originals_;
  Rotation rotation_;
  Expectation expectation_;
  std::deque<Side> sides_;
};

}  // namespace kbench
