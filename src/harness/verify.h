#pragma once

#include "harness/expectation.h"
#include "harness/rotation.h"

namespace kbench {

struct Verified {
  ErrorSummary error;
  uint64_t checksum = 0;  // of the first copy's results
  bool copies_agree = true;
};

// Holds copies that were each called once against the oracle.
struct Verifier {
  Device& device;
  const Family& family;
  const Originals& originals;
  const Rotation& rotation;
  const Expectation::Answer& answer;
  Problem limits;               // as declared for the implementation's precision
  uint8_t poison = kNanPoison;  // that the outputs held
  double leniency = 1;          // multiplies every limit

  // Guard bands, inputs and results of the first `count` copies. Throws CheckFailure.
  Verified verify(int64_t count) const;
};

// Guard bands and inputs alone. Throws CheckFailure.
void verify_nothing_else_changed(Device& device, const Originals& originals, const Rotation& rotation,
                                 int64_t count);

// Of the first copy's results.
uint64_t checksum_of_results(Device& device, const Rotation& rotation);

}  // namespace kbench
