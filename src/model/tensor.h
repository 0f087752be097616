#pragma once

#include <limits>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "core/seeded.h"

namespace kbench {

enum class Role {
  input,
  weight,  // an input that keeps its values for a whole row, so `prepare` may transform it
  output,
  state,  // read, then updated in place
};

// An element passes when |actual - expected| <= ulps * ulp(expected) + relative * |expected| + floor,
// where floor = min(rms_fraction * RMS(expected), floor_cap). All zero means exact.
struct Tolerance {
  double ulps = 0;
  double relative = 0;
  double rms_fraction = 0;
  double floor_cap = std::numeric_limits<double>::infinity();
  double rel_l2 = 0;
  bool has_open_elements = false;  // the oracle calls Output::leave_open
};

using Extents = std::vector<int64_t>;

struct TensorSpec {
  std::string name;
  DType dtype = DType::f32;
  Extents extents;
  Role role = Role::input;
  Distribution distribution{};
  Tolerance tolerance{};

  // Throws UsageError past kMaxElements.
  int64_t count() const;
  size_t bytes() const { return count() * size_of(dtype); }
  bool is_read() const { return role != Role::output; }
  bool is_written() const { return role == Role::output || role == Role::state; }
  // "out[2,17]" for a flat index.
  std::string element_name(int64_t index) const;
};

// Far past any card, and small enough that sums of byte counts cannot overflow.
constexpr int64_t kMaxElements = int64_t{1} << 48;

TensorSpec input(std::string name, DType dtype, Extents extents, Distribution distribution = {});
TensorSpec weight(std::string name, DType dtype, Extents extents, Distribution distribution = {});
TensorSpec output(std::string name, DType dtype, Extents extents, Tolerance tolerance = {});
std::string extents_text(const Extents& extents);

}  // namespace kbench
