#pragma once

#include "harness/rotation.h"

namespace kbench {

// An Evaluation on `device` with no tensors yet. Its scratch memory lives as long as it does.
Evaluation begin_evaluation(Device& device, const Dims& dims);

// What the oracle says that a rotation's written tensors should hold.
class Expectation {
 public:
  struct Tensor {
    Buffer values;  // fp64
    Buffer slack;
    Buffer state;  // what a state tensor held before the last call, in its own dtype
    double rms = 0;
  };

  Expectation(Device& device, const Family& family, Dims dims, const Rotation& rotation);
  static size_t bytes_needed(const Problem& problem);

  // Call when the rotation has drawn new values.
  void invalidate() { calls_ = 0; }
  // Makes the values those after `calls` calls on one copy. Only state makes the count matter.
  void advance_to(int64_t calls);
  const Tensor& tensor(const std::string& name) const { return tensors_.at(name); }

 private:
  void evaluate();
  // Feeds the state that the last call left into the next. False if that changes nothing.
  bool carry_state();

  Device* device_;
  const Family* family_;
  Dims dims_;
  const Rotation* rotation_;
  std::map<std::string, Tensor> tensors_;
  int64_t calls_ = 0;
  bool has_state_ = false;
};

}  // namespace kbench
