// What one shape of a family asks for: its tensors, their values and tolerances, and its work.
#pragma once

#include <compare>
#include <concepts>
#include <functional>
#include <string>
#include <vector>

#include "kbench/dtype.h"
#include "kbench/fields.h"
#include "kbench/values.h"

namespace kb {

class Call;

using Extents = std::vector<int64_t>;

enum class Role {
  input,
  weight,  // an input that keeps its values for a whole row, so `bind` may transform it
  output,
  state,  // read, then updated in place
};

// A distribution, or a function that fills call.out(name) from call.seed().
struct Values {
  Values(Distribution seeded = {});
  template <std::invocable<const Call&> Generate>
  Values(Generate function) : generate(std::move(function)) {}

  Distribution distribution{};
  std::function<void(const Call&)> generate{};
};

// An element passes when |actual - expected| <= ulps * ulp(expected) + relative * |expected| + floor,
// where floor = min(rms_fraction * RMS(expected), floor_cap). Zero leaves a figure out, and with all of them
// left out the tensor is exact.
struct Limit {
  double ulps = 0;
  double relative = 0;
  double rms_fraction = 0;
  double floor_cap = 0;
  double rel_l2 = 0;
  bool has_open_elements = false;  // the oracle calls Output::leave_open or widen_tolerance
  bool own_comparison = false;     // the family's `compare` judges it, and no limit does
};

// Far past any GPU, and small enough that sums of byte counts cannot overflow.
constexpr int64_t kMaxElements = int64_t{1} << 48;

struct Range {
  double low = 0;
  double high = 0;
  double least_rms = 0;  // of a tensor's values

  bool is_declared() const { return low < high; }
};

struct TensorSpec {
  std::string name;
  DType dtype = DType::f32;
  Extents extents;
  Role role = Role::input;
  Values values{};
  Limit limit{};
  Extents strides{};         // in elements; none means row-major
  double touched_bytes = 0;  // that one call reads or writes of it; 0 means all
  Range range{};             // of the values that every implementation must be right on
  // Fills a weight with the values of a later call. Only a library may then read it before the clock starts.
  std::function<void(const Call&)> generate_changed{};

  TensorSpec strided(Extents elements) &&;
  TensorSpec touching(double byte_count) &&;
  TensorSpec within(double low, double high, double least_rms = 0) &&;
  TensorSpec changing(std::function<void(const Call&)> generate) &&;

  int64_t count() const;
  size_t bytes() const { return bytes_of(dtype, count()); }
  bool is_read() const { return role != Role::output; }
  bool is_written() const { return role == Role::output || role == Role::state; }
};

TensorSpec input(std::string name, DType dtype, Extents extents, Values values = {});
TensorSpec weight(std::string name, DType dtype, Extents extents, Values values = {});
TensorSpec output(std::string name, DType dtype, Extents extents, Limit limit = {});
TensorSpec state(std::string name, DType dtype, Extents extents, Values values = {}, Limit limit = {});

// What does a problem's FLOPs, and so bounds its time.
struct Unit {
  enum class Kind { unknown, cuda_cores, tensor_cores };

  Kind kind = Kind::unknown;
  DType dtype = DType::f32;

  auto operator<=>(const Unit&) const = default;
};

constexpr Unit cuda_cores(DType dtype = DType::f32) { return {Unit::Kind::cuda_cores, dtype}; }
// With f32, that is TF32.
constexpr Unit tensor_cores(DType dtype) { return {Unit::Kind::tensor_cores, dtype}; }

// Another shape of the same family.
struct Variant {
  std::string name;
  Dims dims;
};

struct Problem {
  std::vector<TensorSpec> tensors;
  double flops = 0;
  Unit unit{};
  int64_t steps = 0;                    // set for loops, to report the time of one step
  std::vector<Variant> parts{};         // also timed alone, as details.<name>_us
  std::vector<Variant> extra_checks{};  // also checked, where this shape would forgive a mistake
  // These two are for PyTorch problems, and stay on kbench's side of the ABI.
  double stated_bytes = 0;
  bool is_work_known = true;
};

}  // namespace kb
