#pragma once

#include "harness/patterns.h"
#include "inputs/supplied_inputs.h"
#include "model/family.h"

namespace kbench {

// Which values the inputs have.
struct Draw {
  uint64_t number = 0;
  Pattern pattern = Pattern::family;
  int64_t state_version = 0;  // tells apart the states that calls have left; 0 is the one drawn
  bool has_changed_weights = false;

  bool operator==(const Draw&) const = default;
};

// What the tensors that are read hold when a call starts. They are row-major, and no implementation sees
// them.
class Originals {
 public:
  // Starts with the first draw.
  Originals(Device& device, const Family& family, Dims dims, Problem problem, const Settings& settings);
  static size_t bytes_needed(const Problem& problem);

  const Problem& problem() const { return problem_; }
  const Draw& current() const { return current_; }
  std::byte* data(const TensorSpec& spec) const { return buffers_.at(spec.name).get(); }
  Names supplied_names() const { return supplied_.supplied_for(problem_); }
  // With each of them as a `given` tensor.
  Arguments arguments() const;

  // Weights keep the values of the first draw. The same draw always gives the same values.
  void draw(uint64_t number, Pattern pattern = Pattern::family);
  // Does the work of a draw even where the values are in place already.
  void draw_again(uint64_t number);
  // Takes what a call left in a state tensor as the start of the next.
  void move_state_on(const TensorSpec& spec, const std::byte* values);
  // The first draw, with other values in the weights that are declared as changing, and then without them.
  void change_weights();
  void restore_weights();

 private:
  void fill(bool weights_too);
  void supply(const TensorSpec& spec, std::string_view bytes);
  void generate(const TensorSpec& spec, const Values& values, uint64_t seed);

  Device* device_;
  const Family* family_;
  Dims dims_;
  Problem problem_;
  uint64_t seed_;
  SuppliedInputs supplied_;
  Draw current_;
  int64_t state_versions_ = 0;
  std::map<std::string, Buffer> buffers_;
};

}  // namespace kbench
