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
  // Gets the place of a failure. Null where a failure is no news, and so is not worth looking into.
  std::optional<WrongElements>* wrong_elements = nullptr;

  // Guard bands, inputs and results of the first `count` copies. Throws CheckFailure.
  Verified verify(int64_t count) const;
};

// Guard bands and inputs alone. Throws CheckFailure.
void verify_nothing_else_changed(Device& device, const Originals& originals, const Rotation& rotation,
                                 int64_t count);

// Of the first copy's results.
uint64_t checksum_of_results(Device& device, const Rotation& rotation);

// The message of the failure that `work` throws, other than a stray write.
template <class Work>
std::optional<std::string> failure_of(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const StrayWrite&) {
    throw;
  } catch (const CheckFailure& failure) {
    return failure.what();
  }
}

}  // namespace kbench
