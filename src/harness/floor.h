// The least time that a problem could take, measured as its row was.
#pragma once

#include "harness/device.h"

namespace kbench {

struct Floor {
  double us = 0;
  Bound bound = Bound::launch;
};

// Microseconds a call of the fastest plain kernel that reads and writes this much.
double streaming_us(Device& device, size_t read_bytes, size_t written_bytes, const RegionShape& shape,
                    Cache cache);

// The unit that the problem names, or else the fastest that could do its FLOPs.
Unit bounding_unit(const Problem& problem);

// How fast the unit that does a problem's FLOPs can go.
class PeakRate {
 public:
  // Empty where the FLOPs cannot bound the time, or the device has no such unit.
  static std::optional<PeakRate> for_problem(Device& device, const Problem& problem);
  static std::optional<PeakRate> of(Device& device, Unit unit);

  // FLOPs a microsecond, as the best of several samples.
  double at_rest() const;
  // Each sample follows `time_load`, and so has the clock that a power cap leaves under that load. The clock
  // swings there, so sampling goes on until the load has once been as fast as its `usual_us`.
  double under(const std::function<double()>& time_load, double usual_us) const;

 private:
  PeakLoad peak_;
  std::unique_ptr<Region> region_;
};

Floor measure_floor(Device& device, const Problem& problem, const RegionShape& shape, Cache cache,
                    std::optional<double> flops_per_us);

}  // namespace kbench
