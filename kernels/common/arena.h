#pragma once

#include <cstddef>
#include <cstdint>

#include "kbench/portable.h"

namespace kb {

// Carves aligned arrays out of one buffer. Over a null buffer it only counts the bytes.
class Arena {
 public:
  static constexpr size_t kAlignment = 1024;

  explicit Arena(void* base) : base_(static_cast<std::byte*>(base)) {}

  template <class T>
  T* take(int64_t count) {
    std::byte* start = base_ == nullptr ? nullptr : base_ + used_;
    used_ += round_up(count * sizeof(T), kAlignment);
    return reinterpret_cast<T*>(start);
  }

  size_t used() const { return used_; }

 private:
  std::byte* base_;
  size_t used_ = 0;
};

}  // namespace kb
