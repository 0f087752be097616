#pragma once

#include "harness/guarded_buffer.h"
#include "harness/originals.h"

namespace kbench {

// How many copies of `touched_bytes` it takes for `calls` calls each to find theirs out of the cache.
int64_t rotation_length(const DeviceInfo& device, Cache cache, size_t touched_bytes, int64_t calls);

// The copies of a problem's tensors that calls rotate over. Both sides of a row use the same ones.
// Where a method takes a count, it acts on that many copies from the first.
class Rotation {
 public:
  struct Copies {
    TensorSpec spec;
    GuardedBuffer buffer;
  };

  Rotation(Device& device, const Originals& originals, int64_t length, const Settings& settings);
  static size_t bytes_needed(const Problem& problem, int64_t length, const Settings& settings);

  int64_t length() const { return length_; }
  const std::vector<Copies>& tensors() const { return tensors_; }
  std::vector<Tensor> tensors_of(int64_t copy) const;

  // As a first call should find them: inputs in place, and outputs and the inputs' guard bands poisoned.
  void reset(int64_t count, uint8_t poison);
  // Leaves the outputs as they are.
  void load_inputs(int64_t count);
  void restore_state(int64_t count);
  // Of the first copy.
  void zero_outputs();
  // Whether the first copy is as `reset` left it.
  bool is_untouched(uint8_t poison) const;

  // One copy's elements in row-major order. Throws StrayWrite when a gap between them was written.
  Buffer elements(const Copies& tensor, int64_t copy) const;

 private:
  void fill_elements(const Copies& tensor, uint8_t byte, int64_t count);
  void load(const Copies& tensor, std::byte* dense, int64_t count);

  Device* device_;
  const Originals* originals_;
  int64_t length_;
  bool leaves_outputs_uninitialised_;
  std::vector<Copies> tensors_;
};

}  // namespace kbench
