#pragma once

#include "harness/device.h"

namespace kbench {

// All ones is NaN in every float format, so what was never written, or read out of bounds, shows.
constexpr uint8_t kPoisonByte = 0xff;
// Written buffers get another pattern, so that copying one guard band onto another shows too.
constexpr uint8_t kWrittenGuardByte = 0xa5;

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

  // The contents start out poisoned.
  GuardedBuffer(Device& device, std::string name, Layout layout, uint8_t guard_byte);

  std::byte* data(int64_t copy) const {
    return memory_.get() + copy * layout_.stride() + layout_.guard_bytes;
  }
  Strided copies(int64_t first, int64_t count) const { return {data(first), layout_.stride(), count}; }
  Strided all() const { return copies(0, layout_.copies); }

  void poison();
  // Throws CheckFailure when a guard band was written.
  void check_guards() const;

 private:
  Device* device_;
  std::string name_;
  Layout layout_;
  Buffer memory_;
  Buffer guard_;
};

}  // namespace kbench
