#pragma once

#include "core/family.h"
#include "harness/guarded_buffer.h"
#include "tensors/supplied_inputs.h"

namespace kbench {

// How many copies of `touched_bytes` it takes for `calls` calls each to find theirs out of the cache.
int64_t rotation_length(const DeviceInfo& device, Cache cache, size_t touched_bytes, int64_t calls);

// The copies of a problem's tensors that calls rotate over. Both sides of a row use the same ones.
class Rotation {
 public:
  struct Tensor {
    TensorSpec spec;
    GuardedBuffer copies;
    Buffer original;  // what a tensor that is read holds when a call starts; no implementation sees it
  };

  Rotation(Device& device, const Problem& problem, int64_t length, const Settings& settings);
  static size_t bytes_needed(const Problem& problem, int64_t length, const Settings& settings);

  int64_t length() const { return length_; }
  const std::vector<Tensor>& tensors() const { return tensors_; }
  Call call(const Dims& dims, int64_t copy) const;

  const SuppliedInputs& supplied() const { return supplied_; }

  // Gives the originals new values. Weights keep those of the first time.
  void draw_values();
  // Every copy as a first call should find it: inputs in place and outputs poisoned.
  void reset();
  void restore_state();

 private:
  Device* device_;
  int64_t length_;
  uint64_t seed_;
  SuppliedInputs supplied_;
  uint64_t draws_ = 0;
  std::vector<Tensor> tensors_;
};

}  // namespace kbench
