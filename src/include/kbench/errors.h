// What a family or an implementation throws. Any other exception ends its row as `crashed`.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace kb {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

// An error whose message is its arguments, concatenated. The tag makes each kind catchable alone.
template <class Tag>
class TaggedError : public std::runtime_error {
 public:
  template <class... Parts>
  explicit TaggedError(std::string_view first, const Parts&... rest)
      : runtime_error(concat(first, rest...)) {}
};

using UsageError = TaggedError<struct UsageTag>;         // a bad shape, flag or input file
using Unsupported = TaggedError<struct UnsupportedTag>;  // this row cannot run here
using CheckFailure = TaggedError<struct CheckTag>;       // an implementation is wrong
using DeviceFault = TaggedError<struct FaultTag>;        // a CUDA or library call failed

}  // namespace kb
