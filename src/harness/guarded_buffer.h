#pragma once

#include "harness/device.h"

namespace kbench {

// All ones is NaN in every float format that has one, so what was never written, or read out of bounds,
// shows.
constexpr uint8_t kNanPoison = 0xff;
// These are near the largest value of each sign in every format. They show where a NaN would be dropped, as
// by fmaxf, or be the right answer, and in integers.
constexpr uint8_t kLargePoison = 0x7b;
constexpr uint8_t kNegativePoison = 0xfb;
// Round written buffers, so that copying one guard band onto another shows too.
constexpr uint8_t kWrittenGuard = 0xa5;

// Equal copies of one buffer, each between two guard bands.
class GuardedBuffer {
 public:
  struct Layout {
    size_t bytes = 0;
    size_t guard_bytes = 0;
    int64_t copies = 1;

    size_t stride() const { return round_up(bytes + 2 * guard_bytes, 256); }
    // The last copy is not padded, so that without guard bands a sanitizer sees the true bounds.
    size_t total_bytes() const { return stride() * (copies - 1) + bytes + 2 * guard_bytes; }
  };

  GuardedBuffer(Device& device, std::string name, Layout layout);

  size_t bytes() const { return layout_.bytes; }
  std::byte* data(int64_t copy) const {
    return memory_.get() + copy * layout_.stride() + layout_.guard_bytes;
  }
  Strided copies(int64_t first, int64_t count) const { return {data(first), layout_.stride(), count}; }

  // Of the first `count` copies.
  void fill(int64_t count, uint8_t contents, uint8_t guards);
  uint8_t guard_byte() const { return guard_byte_; }
  // Throws StrayWrite when a guard band of the first `count` copies was written.
  void check_guards(int64_t count) const;

 private:
  Device* device_;
  std::string name_;
  Layout layout_;
  Buffer memory_;
  Buffer guard_;
  uint8_t guard_byte_ = 0;
};

// A failure after which any memory of the process may be damaged.
class StrayWrite : public CheckFailure {
 public:
  using CheckFailure::CheckFailure;
};

}  // namespace kbench
