#pragma once

#include <stdexcept>

#include "core/text.h"

namespace kbench {

enum ExitCode {
  kExitOk = 0,
  kExitRowFailed = 1,
  kExitUsage = 2,
  kExitNoDevice = 3,
  kExitRegression = 4,
  kExitInterrupted = 130,
};

// An error whose message is its arguments, concatenated. The tag makes each kind catchable alone.
template <class Tag>
class TaggedError : public std::runtime_error {
 public:
  template <class... Parts>
  explicit TaggedError(std::string_view first, const Parts&... rest)
      : runtime_error(concat(first, rest...)) {}
};

using UsageError = TaggedError<struct UsageTag>;         // a bad flag or input file
using NoDevice = TaggedError<struct NoDeviceTag>;        // the requested device cannot be opened
using Unsupported = TaggedError<struct UnsupportedTag>;  // this row cannot run here
using CheckFailure = TaggedError<struct CheckTag>;       // an implementation broke its contract
using DeviceFault = TaggedError<struct FaultTag>;        // a CUDA or library call failed

// Runs `work`, and says `where` in front of any UsageError from it.
template <class Work>
auto with_context(std::string_view where, const Work& work) {
  try {
    return work();
  } catch (const UsageError& error) {
    throw UsageError(where, ": ", error.what());
  }
}

}  // namespace kbench
