#pragma once

#include "harness/originals.h"

namespace kbench {

// What the oracle says that one call should make of the originals, as they are now.
class Expectation {
 public:
  struct Expected {
    Buffer values;  // in the wide dtype
    Buffer slack;
    ErrorSums sums;
  };

  struct Answer {
    std::map<std::string, Expected> tensors;
    OracleReport report;
  };

  Expectation(Device& device, const Family& family, const Originals& originals);
  static size_t bytes_needed(const Problem& problem);

  // Runs the oracle, unless it has run on these values.
  const Answer& answer();
  bool is_current() const { return evaluated_on_ == originals_->current(); }

 private:
  void evaluate();

  Device* device_;
  const Family* family_;
  const Originals* originals_;
  Answer answer_;
  std::optional<Draw> evaluated_on_;
};

}  // namespace kbench
