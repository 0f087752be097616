// Running a worker under compute-sanitizer, and reading what it found.
#pragma once

#include "base/files.h"
#include "sweep/tool.h"

namespace kbench {

class Sanitizer : public Tool {
 public:
  // Throws UsageError where compute-sanitizer is not installed.
  explicit Sanitizer(std::string tool);

  Names command() const override;
  // A finding makes the row wrong.
  void add_findings(Row& row) const override;

 private:
  std::string tool_;
  Path program_;
  TemporaryFolder folder_;
};

// The first finding of a log, with its kernel and source line. Empty for none.
std::string first_finding(const std::string& log);

}  // namespace kbench
