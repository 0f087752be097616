// What a family or an implementation throws. Any other exception ends its row as `crashed`.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace kb {
namespace detail {

void append_number(std::string& text, int64_t number);
void append_number(std::string& text, uint64_t number);
void append_number(std::string& text, double number);

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_floating_point_v<Part>) {
    append_number(text, static_cast<double>(part));
  } else if constexpr (std::is_same_v<Part, char> || !(std::is_integral_v<Part> || std::is_enum_v<Part>)) {
    text += part;
  } else if constexpr (std::is_unsigned_v<Part>) {
    append_number(text, static_cast<uint64_t>(part));
  } else {
    append_number(text, static_cast<int64_t>(part));
  }
}

}  // namespace detail

// Of text and numbers. It uses no stream, since <sstream> would slow the compile of every kernel.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (detail::append(text, parts), ...);
  return text;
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
