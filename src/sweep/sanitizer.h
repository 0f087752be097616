// Running a worker under compute-sanitizer, and reading what it found.
#pragma once

#include "base/files.h"
#include "results/row.h"

namespace kbench {

class Sanitizer {
 public:
  // Throws UsageError where compute-sanitizer is not installed.
  explicit Sanitizer(std::string tool);

  // What goes in front of the worker's own command.
  Names command() const;
  // Call once the worker has ended. A finding makes the row wrong.
  void judge(Row& row) const;

 private:
  std::string tool_;
  Path program_;
  TemporaryFolder folder_;
};

// The first finding of a log, with its kernel and source line. Empty for none.
std::string first_finding(const std::string& log);

}  // namespace kbench
