#pragma once

#include "base/text.h"

namespace kbench {

enum ExitCode {
  kExitOk = 0,
  kExitRowFailed = 1,
  kExitUsage = 2,
  kExitNoDevice = 3,
  kExitRegression = 4,
  kExitInterrupted = 130,
};

using NoDevice = TaggedError<struct NoDeviceTag>;  // the requested device cannot be opened

// Unlike other refusals, it says nothing about the values that were given.
struct OutOfMemory : Unsupported {
  using Unsupported::Unsupported;
};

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
