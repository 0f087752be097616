// Running a worker under Nsight Compute, and reading its hardware counters.
#pragma once

#include "base/files.h"
#include "sweep/tool.h"

namespace kbench {

class CounterReader : public Tool {
 public:
  // Throws UsageError where ncu is not installed.
  explicit CounterReader(Cache cache);

  Names command() const override;
  // The row gets its counters, or else a message that says why not.
  void add_findings(Row& row) const override;

 private:
  Cache cache_;
  Path program_;
  TemporaryFolder folder_;
};

// From ncu's raw page, as CSV. Throws Unsupported, with what to do, when it has none.
std::vector<KernelCounters> parse_counters(const std::string& log);

}  // namespace kbench
