#pragma once

#include <bit>
#include <cstdint>

namespace kb {

// Divides numbers under 2^31 by a multiplication, where a division's latency would hold up a kernel's start.
class Divisor {
 public:
  constexpr explicit Divisor(uint32_t value)
      : value_(value),
        shift_(31 + std::bit_width(value - 1)),
        multiplier_(static_cast<uint32_t>(((uint64_t{1} << shift_) + value - 1) / value)) {}

  constexpr uint32_t value() const { return value_; }
  constexpr uint32_t quotient(uint32_t number) const {
    return static_cast<uint32_t>(uint64_t{number} * multiplier_ >> shift_);
  }
  constexpr uint32_t remainder(uint32_t number) const { return number - quotient(number) * value_; }

 private:
  uint32_t value_;
  uint32_t shift_;
  uint32_t multiplier_;
};

}  // namespace kb
